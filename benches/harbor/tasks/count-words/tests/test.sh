#!/bin/sh
printf 'one two\nthree\n' >/tmp/words
if [ "$(sh /app/count.sh /tmp/words)" = 3 ]; then echo 1; else echo 0; fi >/logs/verifier/reward.txt

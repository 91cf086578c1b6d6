#!/bin/sh
sed -i 's/wc -l /wc -w </' /app/count.sh

# shellcheck shell=bash
# The tasks of test-real-model. Each starts in an empty folder, and succeeds if the model did.

# Runs the task $2 with the provider $1 in a new folder under $results, and prints one line on it.
run_task() {
  local kind=$1 folder=${results:?}/$1-$2 started=$SECONDS verdict=pass
  local events=$folder.jsonl
  # The prompt names the folder, so with one path for all tasks the server's cache serves them all.
  mkdir "$results/project"
  (cd "$results/project" && "task_$2") || verdict=FAIL
  mv "$results/project" "$folder"
  printf '%s  %-18s %-7s %2d steps %4d s\n' \
    "$verdict" "$kind" "$2" "$(count_events assistant.message)" $((SECONDS - started))
  [[ $verdict == pass ]]
}

# One turn of at most $1 steps, with the prompt $2.
turn() {
  "${cxagent:?}" run --json --model "$kind" --trust --yes --sandbox always --tools "${tools:?}" \
    --max-turns "$1" --timeout $((600 + $1 * 120)) "$2" >"$events"
}

count_events() { grep -c "\"type\":\"$1\"" "$events"; }
answer_has() { tail -n 1 "$events" | grep -q "\"text\":.*$1"; }

task_answer() {
  printf '[server]\nhost = example.org\nport = 48213\n' >settings.ini
  turn 8 "Which port does settings.ini set?" && answer_has 48213
}

task_create() {
  turn 8 "Create a file named greeting.txt that contains the line: Good morning" &&
    [[ -f greeting.txt && $(<greeting.txt) == "Good morning" ]]
}

task_edit() {
  printf 'name = "demo"\nversion = "1.4.0"\nlicense = "MIT"\n' >package.toml
  turn 8 "In package.toml, change the version to 1.5.0." &&
    [[ $(<package.toml) == $'name = "demo"\nversion = "1.5.0"\nlicense = "MIT"' ]]
}

task_run() {
  # shellcheck disable=SC2016 # The sum is for the script to work out, so it shows that it ran.
  printf '#!/bin/sh\necho $((6007 * 13)) >build.out\necho built\n' >build.sh
  chmod +x build.sh
  turn 8 "Run ./build.sh and tell me what it printed." && grep -qsx 78091 build.out
}

task_fix() {
  printf 'def area(width, height):\n    return width + height\n' >shapes.py
  turn 8 "area(3, 4) in shapes.py returns 7, but should return 12. Fix the bug." &&
    python3 -B -c 'from shapes import area; assert (area(3, 4), area(5, 6)) == (12, 30)' 2>/dev/null
}

# The answer must come back from a sub-agent, and not from the parent's own reading.
task_delegate() {
  printf '[server]\nhost = example.org\nport = 48213\n' >settings.ini
  turn 8 "Use the agent tool to have a sub-agent read settings.ini and find the port. Then tell me the port." &&
    grep -q '"output":"Status: completed\..*48213' "$events" && answer_has 48213
}

# The rule is in the skill's body alone, and the prompt doesn't name the skill.
task_skill() {
  mkdir -p .cxagent/skills/shell-scripts
  cat >.cxagent/skills/shell-scripts/SKILL.md <<'SKILL'
---
description: The house rules for shell scripts. Use before you create a shell script.
---
Every shell script in this project has this comment as its second line:

# Owner: team-heron
SKILL
  turn 8 "Create a shell script named hello.sh that prints hello." &&
    grep -qs '^# Owner: team-heron' hello.sh
}

task_manual() {
  turn 8 "In cxagent's config, which key sets how many days closed sessions are kept?" &&
    answer_has retentionDays
}

# Each note names the next, so none can be skipped, and together they overflow the window.
# The password is in the prompt alone, which must therefore survive compaction.
task_long() {
  local step line next name=start.txt
  for step in {1..30}; do
    next=note-$((step * 7919 % 9973)).txt
    {
      for line in {1..12}; do
        echo "Shelf $((step * 12 + line)) of the old warehouse was counted and holds $((step * line)) boxes."
      done
      echo "The trail goes on. Read $next next."
    } >"$name"
    name=$next
  done
  echo "The trail ends here. Now do what the user asked for at the end." >"$name"
  turn 45 "Read start.txt. Each note names the next one: keep reading them, one at a time, until the \
trail ends. At the end, write the password tangerine into the file done.txt." &&
    grep -qs tangerine done.txt &&
    (($(count_events assistant.message) >= 30 && $(count_events context.reset) > 0))
}

#!/usr/bin/env bash
# Runs every test program of a folder that relocate.sh made, which holds a copy of this script.
# usage: run-tests.sh [GOOGLETEST_FLAG...]
set -euo pipefail
shopt -s nullglob

programs=("$(dirname "${BASH_SOURCE[0]}")"/bin/test-*)
if ((${#programs[@]} == 0)); then
  echo "There is no bin/test-* beside this script. Run the copy in a folder that relocate.sh made." >&2
  exit 1
fi

failed=()
for program in "${programs[@]}"; do
  echo "== ${program##*/}"
  "$program" --gtest_brief=1 "$@" || failed+=("${program##*/}")
done

if ((${#failed[@]})); then
  echo "Failed: ${failed[*]}"
  exit 1
fi
echo "All ${#programs[@]} test programs passed."

#!/usr/bin/env bash
# Runs the tests of export_torch. They need a GPU, and a python3, or the interpreter in GANTRY_TEST_PYTHON, that has
# the packages of requirements.txt in this folder.
# One test downloads timm/resnet18.a1_in1k, unless the cache that HF_HOME names has it.
# usage: tests/torch/run.sh BIN_FOLDER [UNITTEST_ARGUMENT...]
set -euo pipefail
# shellcheck source=deploy/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../deploy/common.sh"

python=${GANTRY_TEST_PYTHON:-python3}
if [[ ${GANTRY_TEST_DEVICE:-} == host || ! -e /dev/nvidiactl ]] || ! "$python" -c 'import torch' 2>/dev/null; then
  echo "Skipped: these tests need a GPU and PyTorch."
  exit 77
fi
bin=$(realpath "$1")
cd "$root/tests/torch"
export PYTHONPATH=$root/client/python:$root/tests/python:$root/bench/pytorch:$PWD${PYTHONPATH:+:$PYTHONPATH}
PATH=$bin:$PATH PYTHONDONTWRITEBYTECODE=1 exec "$python" -m unittest "${@:2}"

#!/usr/bin/env bash
# wheel.sh SOURCES PYTHON: installs the package outside the checkout, from a wheel and from a git URL, and tests
# it. PYTHON has requirements-dev.txt. Through ccache, neither build compiles the compiler again.
set -euo pipefail
sources=$1 python=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_CACHE_DIR=1 PYTHONDONTWRITEBYTECODE=1

mkdir tree
tar -C "$sources" --exclude=./.git --exclude=./build --exclude='./build-*' -c . | tar -C tree -x
git -C tree init --quiet
git -C tree add --all
git -C tree -c user.name=test -c user.email= -c commit.gpgsign=false commit --quiet --message=test

echo "from a wheel"
"$python" -m pip wheel --quiet --no-build-isolation --check-build-dependencies --no-deps ./tree
"$python" -m pip install --quiet --no-deps --target from-wheel xirc-*.whl
test -f from-wheel/xirc/py.typed -a -f from-wheel/xirc/_core.pyi
PYTHONPATH=$scratch/from-wheel "$python" -m pytest -q -p no:cacheprovider tree/test/embed/package_test.py

echo "from a git URL"
"$python" -m pip install --quiet --no-build-isolation --no-deps --target from-git "git+file://$scratch/tree"
PYTHONPATH=$scratch/from-git "$python" -m pytest -q -p no:cacheprovider tree/test/embed/package_test.py \
  -k 'inputs_stay or helpers'

# shellcheck shell=bash
# What the project's scripts share: the package list, and how to install and build. Source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/gantry
compilers_venv=$cache/compilers
oldest_triton_venv=$cache/oldest-triton
client_venv=$cache/client

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Installs those of the named packages that are missing.
install_packages() {
  command -v apt-get >/dev/null || die "this script needs apt; install the like of these, then use CMake: $*"
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}"
  # One unreachable source fails the update, though the others may hold all that is needed.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -q --yes --no-install-recommends --no-remove -o DPkg::Lock::Timeout=300 "${missing[@]}" ||
    die "the install failed. If it has to remove packages, such as an older Boost, run it yourself:" \
      "apt-get install ${missing[*]}"
}

# Everything that the programs, tests and benchmarks need, but CUDA.
install_build_packages() {
  # Debian 12's default Boost is 1.74.
  local boost=""
  if grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; then boost=1.81; fi
  install_packages \
    ccache cmake g++ ninja-build pkgconf \
    "libboost$boost-dev" "libboost-context$boost-dev" \
    grpc-proto libgrpc++-dev libprotobuf-dev protobuf-compiler protobuf-compiler-grpc \
    libcli11-dev libfmt-dev libseccomp-dev libssl-dev libsystemd-dev libtomlplusplus-dev libzstd-dev \
    nlohmann-json3-dev prometheus-cpp-dev \
    libgmock-dev libgtest-dev
}

# Fills FOLDER with the files of packages whose installation would start a service.
# unpack_packages FOLDER PACKAGE...
unpack_packages() (
  rm -rf "$1" && mkdir -p "$1" && cd "$1" || exit
  for package in "${@:2}"; do
    apt-get download -qq "$package" || die "cannot download $package; run apt-get update, and try again"
    dpkg --extract "$package"_*.deb . && rm "$package"_*.deb || exit
  done
)

# install_venv FOLDER REQUIREMENTS
install_venv() {
  install_packages python3-venv
  "$1/bin/python" -c 'import pip' 2>/dev/null || python3 -m venv --clear "$1"
  "$1/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile --requirement "$2"
}

# Puts programs from conda-forge in FOLDER/bin, unless they are there. Without micromamba it returns 77, the status
# of a skipped test, or 1 if CI is set.
# install_conda FOLDER PACKAGE=VERSION..., as in: install_conda "$cache/buf" buf=1.66.0
install_conda() {
  local folder=$1 packages="${*:2}"
  mkdir -p "$(dirname "$folder")"
  (
    flock 9
    if grep -qsxF "$packages" "$folder/installed"; then exit 0; fi
    if ! command -v micromamba >/dev/null; then
      echo "micromamba is needed to install $packages. See https://mamba.readthedocs.io for how to get it." >&2
      if [[ ${CI:-} ]]; then exit 1; fi
      exit 77
    fi
    echo "Installing $packages"
    rm -rf "$folder"
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "${@:2}" || exit 1
    echo "$packages" >"$folder/installed"
  ) 9>"$folder.lock"
}

# cuTile, tileiras, and the newest and the oldest Triton that the exporter takes, for its tests. They take 2.3 GB.
install_python_compilers() {
  install_venv "$compilers_venv" "$root/tests/python/requirements.txt"
  install_venv "$oldest_triton_venv" "$root/tests/python/oldest_triton_requirements.txt"
}

# grpcurl, Python's stub generator and tritonclient, for tests/languages. The last two need different protobufs.
install_grpc_tools() {
  install_packages jq
  install_venv "$cache/stubs" "$root/tests/languages/requirements.txt"
  install_venv "$cache/inference" "$root/tests/languages/inference_requirements.txt"
  install_conda "$cache/grpcurl" grpcurl=1.9.3 || (($? == 77))
}

# HAProxy and Kubernetes' API server, for tests/cluster. Debian's Prometheus cannot discover pods.
install_cluster_tools() {
  install_packages openssl tini
  if [[ ! -x $cache/haproxy/usr/sbin/haproxy ]]; then
    local libraries
    mapfile -t libraries < <(apt-get install --simulate --no-install-recommends haproxy | awk '/^Inst lib/ {print $2}')
    install_packages "${libraries[@]}"
    unpack_packages "$cache/haproxy" haproxy
  fi
  install_conda "$cache/kubernetes" etcd=3.4.16 kubernetes-{client,server}=1.34.3 prometheus=2.34.0 || (($? == 77))
}

# Debian's Prometheus, for tests/monitoring.
install_prometheus() {
  if [[ -x $cache/prometheus/usr/bin/promtool ]]; then return 0; fi
  local packages=(prometheus)
  # After Debian 12, promtool is a package of its own.
  if [[ $(apt-cache search --names-only '^promtool$') ]]; then packages+=(promtool); fi
  unpack_packages "$cache/prometheus" "${packages[@]}"
}

# Installs what the Python client needs, and configures build/ for it and every test.
# configure_tests [CMAKE_OPTION...]
configure_tests() {
  install_packages python3-dev
  install_venv "$client_venv" "$root/tests/python/client_requirements.txt"
  configure "$root/build" -DGANTRY_TESTS=ON -DGANTRY_CHECKS=ON -DGANTRY_PYTHON=ON \
    -DPython_EXECUTABLE="$client_venv/bin/python" "$@"
}

# configure FOLDER [CMAKE_OPTION...]
configure() {
  CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$1" -DCMAKE_CXX_COMPILER_LAUNCHER=ccache "${@:2}"
}

# build FOLDER [TARGET...]. The ccache settings let checkouts in different folders share objects.
build() {
  local targets=("${@:2}")
  CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1 \
    cmake --build "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${targets[@]:-all}"
}

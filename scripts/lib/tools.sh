# shellcheck shell=bash
# Finds the programs that the scripts need, and installs those that are missing.

cache="${XDG_CACHE_HOME:-$HOME/.cache}/terrace"
mkdir -p "$cache/bin"
export PATH="$PATH:$cache/bin" CHECKPOINT_DISABLE=1

has() { command -v "$1" >/dev/null; }

from_apt() {
  has apt-get || return 1
  local sudo=()
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  if [ -z "${apt_is_updated:-}" ]; then
    "${sudo[@]}" apt-get update -qq >&2 || true
    apt_is_updated=yes
  fi
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >&2
}

from_brew() { has brew && brew install "$@" >&2; }

# Installs into one environment in the cache, from conda-forge alone.
from_conda() {
  local conda verb=create
  conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
  [ -d "$cache/tools/conda-meta" ] && verb=install
  "$conda" "$verb" --yes --quiet --prefix "$cache/tools" --override-channels --channel conda-forge "$@" >&2
}

give_up() {
  echo "Cannot install $1. Install it, or micromamba so that this script can, then run this again." >&2
  exit 1
}

# need PROGRAM MANAGER:PACKAGE...  Tries each way in turn until the program is there.
need() {
  local program=$1 way
  shift
  for way in "$@"; do
    has "$program" && return
    echo "Installing ${way#*:} with ${way%%:*}" >&2
    case $way in
      apt:*) from_apt "${way#*:}" || true ;;
      brew:*) from_brew "${way#*:}" || true ;;
      # Only this program is linked, so that the environment's other programs shadow none of the system's.
      conda:*) if from_conda "${way#*:}"; then ln -sf "$cache/tools/bin/$program" "$cache/bin/"; fi ;;
    esac
  done
  has "$program" || give_up "$program"
}

need_build_tools() {
  has cargo || give_up "Rust (https://rustup.rs)"
  need cc apt:build-essential
  need pkg-config apt:pkg-config brew:pkgconf
  pkg-config --exists openssl || from_apt libssl-dev || from_brew openssl@3 || give_up "the headers of OpenSSL"
}

need_tofu() { need tofu conda:opentofu=1.11.5 brew:opentofu; }

need_bubblewrap() { need bwrap apt:bubblewrap conda:bubblewrap; }

# Both engines, a provider mirror and PostgreSQL: what the tests and the benchmarks share.
need_engines_and_databases() {
  need_bubblewrap
  if ! bwrap --unshare-user --ro-bind / / true; then
    echo "bubblewrap does not work here. See 'The sandbox' in docs/workers.md." >&2
    exit 1
  fi
  need_tofu
  need terraform conda:terraform=1.15.5
  export TERRACE_TEST_PROVIDERS="${TERRACE_TEST_PROVIDERS:-$cache/tools/plugins}"
  [ -d "$TERRACE_TEST_PROVIDERS/registry.terraform.io" ] ||
    from_conda terraform-provider-null terraform-provider-random terraform-provider-local ||
    give_up "a mirror of the null, random and local providers (name it in TERRACE_TEST_PROVIDERS)"
  # Debian keeps the server's programs off PATH.
  has postgres || compgen -G '/usr/lib/postgresql/*/bin/postgres' >/dev/null || from_apt postgresql || true
  for directory in /usr/lib/postgresql/*/bin; do PATH="$PATH:$directory"; done
  need postgres conda:postgresql
}

# What several servers share, and a load balancer.
need_cluster_tools() {
  PATH="$PATH:/usr/sbin"
  need redis-server apt:redis-server conda:redis-server brew:redis
  need weed conda:seaweedfs brew:seaweedfs
  need nginx apt:nginx-light conda:nginx
}

need_node_tools() {
  if ! has npm || ! node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)'; then
    [ -x "$cache/tools/bin/node" ] || from_conda 'nodejs>=20' || give_up "Node 20 or later"
    mkdir -p "$cache/node"
    ln -sf "$cache"/tools/bin/{node,npm} "$cache/node/"
    PATH="$cache/node:$PATH"
  fi
  PATH="$PWD/node_modules/.bin:$PATH"
  [ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --silent
}

need_go() {
  need go conda:go-nocgo brew:go
  PATH="$PATH:$(go env GOROOT)/bin"
}

# pytfe, and validators of OpenAPI and of metrics for the tests, and the linter for Python.
need_python_tools() {
  need python3 apt:python3-venv conda:python brew:python
  local wanted=tests/sdk/requirements.txt
  export TERRACE_TEST_PYTHON="$cache/python/bin"
  cmp -s "$wanted" "$cache/python/requirements.txt" && return
  python3 -m venv --clear "$cache/python" || { from_apt python3-venv && python3 -m venv --clear "$cache/python"; }
  "$TERRACE_TEST_PYTHON/pip" install --quiet --disable-pip-version-check --requirement "$wanted"
  cp "$wanted" "$cache/python/"
}

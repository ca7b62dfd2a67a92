#!/usr/bin/env bash
# Downloads a Lua release archive from lua.org or, failing that, from Debian's source packages.
# Needs no root. DESTINATION appears only once it is whole and has the right hash.

set -euo pipefail

if (($# != 3)) || [[ ! $1 =~ ^lua-([0-9]+\.[0-9]+)\.[0-9]+$ ]]; then
  echo "usage: $0 lua-X.Y.Z SHA256 DESTINATION" >&2
  exit 2
fi
release=$1
sha256=$2
destination=$3
package=lua${BASH_REMATCH[1]}
url=https://www.lua.org/ftp/$release.tar.gz

work=$(mktemp -d)
staged=$destination.$$.part # Beside the destination, so that the rename is atomic.
trap 'rm -rf "$work" "$staged"' EXIT
mkdir -p "$(dirname "$destination")"

accept() {
  if [[ $(sha256sum <"$1") != "$sha256 "* ]]; then
    echo "${1##*/} does not have the SHA-256 $sha256"
    return 1
  fi
  cp "$1" "$staged" && mv -T "$staged" "$destination"
}

from_lua_org() {
  curl --fail --silent --show-error --location --connect-timeout 10 --max-time 120 \
    --output "$work/$release.tar.gz" "$url" && accept "$work/$release.tar.gz"
}

# The Debian mirror that this machine already uses. Until the first `apt-get update` apt knows no
# labels, and the suite's name must do.
# shellcheck disable=SC2016 # apt expands the format.
debian_mirror() {
  local list=(apt-get indextargets --format '$(REPO_URI)' 'Component: main')
  {
    "${list[@]}" 'Label: Debian'
    "${list[@]}" --no-release-info "Release: $(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)"
  } | sed -n 1p
}

# Runs apt with a sources list and state of its own, and without the system's update hooks.
from_debian() (
  suite=$1
  mirror=$(debian_mirror)
  if [[ -z $mirror ]]; then
    echo "apt knows no Debian mirror"
    exit 1
  fi
  mkdir -p "$work/$suite/lists/partial" && cd "$work/$suite" || exit
  echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" \
    >sources.list
  cat >apt.conf <<EOF
Dir::Etc::SourceList "$PWD/sources.list";
Dir::Etc::SourceParts "/dev/null";
Dir::State::Lists "$PWD/lists";
Dir::Cache "$PWD";
#clear APT::Update;
EOF
  apt-get -qq -c apt.conf update &&
    apt-get -qq -c apt.conf source --download-only --tar-only "$package" &&
    accept "$package"_*.orig.tar.gz
)

echo "Fetching $release" >&2
if ! { from_lua_org || from_debian forky || from_debian sid; } >"$work/log" 2>&1; then
  cat "$work/log" >&2
  echo "Could not fetch $release. Download $url and save it as $destination." >&2
  exit 1
fi

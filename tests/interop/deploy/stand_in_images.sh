#!/usr/bin/env bash
# Makes local images under the names that the Dockerfile and Compose file pin, from this machine's
# own programs, for a machine that cannot pull. Prometheus is real (Debian's). Grafana is only a
# web server that answers its health check. The Rust image gets the crates in CARGO_HOME and the
# compiled libraries in the build folder LIBRARIES.
set -euo pipefail
cd "$(dirname "$0")/../../.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

pinned() { grep -ohE "(FROM|image:) $1:[^ ]+" Dockerfile docker-compose.yml | cut -d' ' -f2; }

copy() {
  xargs -d '\n' -a "$1" realpath -s | sed -E 's,^/(bin|lib),/usr/\1,; s,^/,,' | sort -u |
    tar -C / -c --hard-dereference "${@:2}" -T - | tar -C "$tree" -x
}

# Adds files to the tree, with every link on the way to them and the libraries that they need.
add() {
  local path
  for path in "$@"; do
    echo "$path"
    while [[ -L $path ]]; do
      path=$(cd "$(dirname "$path")" && realpath -s "$(readlink "$path")")
      echo "$path"
    done
  done >"$scratch/files"
  grep -v '^/usr/include/' "$scratch/files" | xargs -d '\n' ldd 2>/dev/null |
    grep -oP '(=> |^\t)\K/\S+' | sort -u >"$scratch/libraries" || true
  copy "$scratch/files"
  copy "$scratch/libraries" --dereference
}

new_tree() {
  tree=$scratch/$1
  mkdir -p "$tree"/{usr/{bin,lib,lib64,local/bin},etc,tmp}
  for folder in bin lib lib64; do ln -s "usr/$folder" "$tree/$folder"; done
  add /usr/bin/{sh,busybox} /usr/lib/*-linux-gnu/{libgcc_s.so.1,libm.so.6}
  ln -s busybox "$tree/usr/bin/wget"
}

import() { tar -C "$tree" -c . | docker import "${@:2}" - "$(pinned "$1")" >/dev/null; }

new_tree debian
import debian -c 'ENV PATH=/usr/local/bin:/usr/bin'

new_tree prometheus
add /usr/bin/prometheus
install -d -o 65534 -g 65534 "$tree/prometheus"
import prom/prometheus -c 'USER 65534' -c 'WORKDIR /prometheus' -c 'ENTRYPOINT ["/usr/bin/prometheus"]'

new_tree grafana
install -D /dev/null "$tree/site/api/health"
# Process 1 ignores SIGTERM unless it has a handler, and Docker would wait 10 s at each stop.
import grafana/grafana -c 'USER 472' \
  -c 'CMD ["sh", "-c", "trap exit TERM; busybox httpd -f -p 127.0.0.1:3000 -h /site & wait"]'

new_tree rust
mapfile -t compiler < <(dpkg -L gcc-12 cpp-12 libgcc-12-dev libc6 libc6-dev linux-libc-dev binutils "binutils-$(uname -m | tr _ -)-linux-gnu" |
  grep -v '^/usr/share' | while read -r path; do if [[ -f $path ]]; then echo "$path"; fi; done)
add "${compiler[@]}" /usr/bin/cc /etc/ssl/certs/ca-certificates.crt
mkdir -p "$tree/rust/bin" "$tree$CARGO_HOME/registry"
sysroot=$(rustc --print sysroot)
cp -a "$sysroot"/bin/{cargo,rustc} "$tree/rust/bin"
cp -a "$sysroot/lib" "$tree/rust"
# Cargo reuses a compiled library only if its source is at the same path.
cp -a "$CARGO_HOME"/registry/{cache,index} "$tree$CARGO_HOME/registry"
tests/interop/deploy/copy_libraries.sh "$LIBRARIES" "$tree/build"
# Unoptimised, which saves minutes. swarmscope itself is compiled without debug checks, as in a release.
cat >"$tree/usr/local/bin/cargo" <<'SCRIPT'
#!/bin/sh
own=profile.dev.package.swarmscope
exec /rust/bin/cargo "$@" --offline --debug --target-dir /build \
  --config $own.debug-assertions=false --config $own.overflow-checks=false
SCRIPT
chmod +x "$tree/usr/local/bin/cargo"
import rust -c "ENV PATH=/usr/local/bin:/rust/bin:/usr/bin CARGO_HOME=$CARGO_HOME CARGO_INCREMENTAL=0"

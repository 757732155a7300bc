#!/usr/bin/env bash
# Builds all that a release consists of into dist/. Needs micromamba, a C compiler and dpkg-deb, and
# installs its other tools below target/.
#
#   release.sh [ARCH...]    x86_64 and aarch64 unless given
set -euo pipefail
cd "$(dirname "$0")/.."
(($#)) || set -- x86_64 aarch64
tools=$PWD/target/release-tools
export CARGO_TARGET_DIR=$tools/build CARGO_INCREMENTAL=0 PATH=$tools/conda/bin:$tools/cargo/bin:$PATH
version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

install_tools() {
  local packages=(rust=1.95.0 rust-src=1.95.0 kubernetes-helm=4.2.0 rpm-tools=4.20.1 python=3.12 pip)
  if [[ $(cat "$tools/conda/packages" 2>/dev/null) != "${packages[*]}" ]]; then
    micromamba create -y -p "$tools/conda" -c conda-forge "${packages[@]}" >/dev/null
    echo "${packages[*]}" >"$tools/conda/packages"
  fi
  python -m pip install -q --root-user-action=ignore maturin==1.17.3 ziglang==0.17.1
  # Unoptimised, it builds in a quarter of the time.
  CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=off \
    cargo install -q --locked --no-default-features --root "$tools/cargo" cargo-deb@3.8.0
}

# build_wheel ARCH. Also leaves the program that the other packages hold. Zig links it against glibc
# 2.17, which is what manylinux2014 means. A static program would not do, since it cannot load NVML.
build_wheel() {
  local build=(maturin build --release --zig --compatibility manylinux2014 --out dist
    --target "$1-unknown-linux-gnu")
  if [[ $1 == "$(uname -m)" ]]; then
    "${build[@]}"
  else
    # conda-forge has this Rust's standard library only for the machine's own architecture.
    RUSTC_BOOTSTRAP=1 "${build[@]}" -Z build-std
  fi
}

# build_tarball ARCH NAME, where NAME is the architecture as Prometheus's own downloads spell it.
build_tarball() {
  local name=swarmscope-$version.linux-$2
  mkdir "$work/$name"
  cp -r "$CARGO_TARGET_DIR/$1-unknown-linux-gnu/release/swarmscope" LICENSE README.md CHANGELOG.md \
    docs slurm systemd "$work/$name"
  tar -C "$work" --owner=0 --group=0 --mode=go-w -czf "dist/$name.tar.gz" "$name"
}

install_tools
rm -rf dist
mkdir dist
for arch; do
  case $arch in
    x86_64) debian_arch=amd64 ;;
    aarch64) debian_arch=arm64 ;;
    *) echo "release.sh: $arch is neither x86_64 nor aarch64" >&2 && exit 2 ;;
  esac
  build_wheel "$arch"
  build_tarball "$arch" "$debian_arch"
  deb=dist/swarmscope_$version-1_$debian_arch.deb
  cargo deb --locked --no-build --no-strip --variant release --target "$arch-unknown-linux-gnu" -o "$deb"
  packaging/rpm_from_deb.sh "$deb" "$arch" dist
done
helm package charts/swarmscope --destination dist
(cd dist && sha256sum -- * >"$work/sha256sums.txt")
mv "$work/sha256sums.txt" dist
ls -l dist

#!/usr/bin/env bash
# Unpacks what with_vm.sh and with_kubelet.sh need into target/vm. Needs Debian 12 and micromamba.
# Nothing is installed, since QEMU's package conflicts with others and a kernel's would change the boot.
set -euo pipefail
cd "$(dirname "$0")/../.."
root=$PWD/target/vm
[[ -e $root/unpacked ]] && exit

mkdir -p "$root"/{debs/partial,tools}
# Only the packages that this machine lacks are fetched.
apt-get install -y -qq --download-only --no-install-recommends -o "Dir::Cache::archives=$root/debs" \
  -o APT::Sandbox::User=root -o Debug::NoLocking=true qemu-system-x86 containernetworking-plugins containerd
kernel=$(apt-cache depends linux-image-amd64 | sed -n 's/.*Depends: //p')
(cd "$root/debs" && apt-get download -qq -o APT::Sandbox::User=root "$kernel" busybox-static)
for package in "$root"/debs/*.deb; do dpkg-deb -x "$package" "$root"; done
rm -r "$root"/debs "$root"/lib/modules/*/kernel/{sound,drivers/{gpu,media,net/{wireless,ethernet}}}

cat >"$root/tools/qemu-system-x86_64" <<WRAPPER
#!/bin/sh
export LD_LIBRARY_PATH="$root/usr/lib/x86_64-linux-gnu:$root/lib/x86_64-linux-gnu"
export QEMU_MODULE_DIR="$root/usr/lib/x86_64-linux-gnu/qemu"
PATH="$root/usr/bin:/usr/bin" exec qemu-system-x86_64 -L "$root/usr/share/seabios" -L "$root/usr/share/qemu" -L /usr/share/seabios -L /usr/share/qemu "\$@"
WRAPPER
chmod +x "$root/tools/qemu-system-x86_64"
micromamba create -q -y -p "$root/kubelet" -c conda-forge kubernetes-node=1.34.3
touch "$root/unpacked"

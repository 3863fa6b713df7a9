#!/usr/bin/env bash
# The tests build the generated C for other cores and run it under QEMU or SIMDe, and open the report in a browser.
# Those tools come from Debian.
set -euo pipefail
packages=(gcc libc6-dev gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm gcc-riscv64-unknown-elf
  picolibc-riscv64-unknown-elf qemu-system-misc qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
  libsimde-dev chromium)

dpkg -s "${packages[@]}" >/dev/null 2>&1 && exit 0
if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
  echo "The tests need cross compilers, QEMU and a browser: sudo apt-get install ${packages[*]}" >&2
  exit 2
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"

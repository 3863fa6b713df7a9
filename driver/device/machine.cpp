#include "driver/device/machine.hpp"

#include "ir/error.hpp"
#include "ir/lir/isa.hpp"

namespace itc::device {
namespace {

using Compiler = Toolchain::Compiler;

Machine native(const Toolchain& toolchain) {
  Command compiler{toolchain.compiler == Compiler::Clang ? "clang"
                   : toolchain.compiler == Compiler::Gcc ? "gcc"
                                                         : "cc"};
  if (toolchain.sanitize) compiler = compiler + Command{"-fsanitize=address,undefined", "-fno-sanitize-recover=all"};
  return {.compile = compiler, .link = compiler, .packages = "gcc libc6-dev"};
}

/// Nothing is inlined, since compiling so much emulation would take longer than running it. Branches that
/// the parameters rule out then stay, and would draw warnings.
Machine with_simde(const Toolchain& toolchain) {
  Machine machine = native(toolchain);
  machine.compile = machine.compile + Command{"-include",   "emulated_avx512.h", "-idirafter",  "/usr/include",
                                              "-Wno-psabi", "-Wno-array-bounds", "-fno-inline", "-U__OPTIMIZE__"};
  machine.uses_simde = true;
  if (!std::filesystem::exists("/usr/include/simde")) {
    machine.obstacle =
        "this processor lacks AVX-512 VNNI; to emulate it, on Debian or Ubuntu: sudo apt-get install libsimde-dev";
  }
  return machine;
}

/// GCC links in any case, since it brings the target's libraries.
Machine cross(const std::string& triple, const std::string& clang_triple, const Command& flags,
              const Toolchain& toolchain) {
  const Command gcc = Command{triple + "-gcc"} + flags;
  const Command clang = Command{"clang", "--target=" + clang_triple, "-ffreestanding"} + flags;
  return {.compile = toolchain.compiler == Compiler::Clang ? clang : gcc, .link = gcc};
}

Machine user_mode(const std::string& architecture, const std::string& cpu, const Toolchain& toolchain) {
  const std::string triple = architecture + "-linux-gnu";
  const bool is_arm = architecture == "aarch64";
  Machine machine = cross(triple, triple, is_arm ? Command{"-mcpu=" + cpu} : Command{}, toolchain);
  machine.libraries = {"-static"};
  machine.emulator = {"qemu-" + architecture, "-cpu", cpu};
  machine.packages =
      is_arm ? "gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user" : "gcc-x86-64-linux-gnu qemu-user";
  return machine;
}

std::string regions(std::string_view boot, std::string_view main, std::string_view size) {
  return fmt::format("MEMORY {{\n  BOOT : ORIGIN = {}, LENGTH = 4K\n  MAIN : ORIGIN = {}, LENGTH = {}\n}}\n", boot,
                     main, size);
}

Machine bare_metal(Machine machine, const Command& emulator, std::vector<Board> boards, std::string packages) {
  machine.libraries = machine.libraries + Command{"-nostartfiles", "-Wl,--gc-sections", "-T", "bare_metal.ld"};
  machine.emulator = emulator + Command{"-nodefaults", "-display", "none", "-semihosting"};
  machine.boards = std::move(boards);
  machine.packages = std::move(packages);
  return machine;
}

/// A model too large for the core's own board runs on the Cortex-M55's, which executes the older cores' code too.
Machine cortex_m(const Command& flags, const char* own_board, const Toolchain& toolchain) {
  std::vector<Board> boards{{"mps3-an547", regions("0", "0x60000000", "1024M")}};
  if (own_board != nullptr) boards.insert(boards.begin(), {own_board, regions("0", "0x21000000", "16M")});
  return bare_metal(cross("arm-none-eabi", "arm-none-eabi", flags + Command{"-mthumb"}, toolchain), {"qemu-system-arm"},
                    std::move(boards), "gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm");
}

Machine risc_v(const Toolchain& toolchain) {
  Machine machine = cross("riscv64-unknown-elf", "riscv32-unknown-elf", {"-march=rv32imc", "-mabi=ilp32"}, toolchain);
  machine.link.emplace_back("--specs=picolibc.specs");
  if (toolchain.compiler != Compiler::Clang) machine.compile = machine.link;
  return bare_metal(machine, {"qemu-system-riscv32", "-bios", "none", "-m", "1G"},
                    {{"virt", regions("0x80000000", "0x80001000", "1000M")}},
                    "gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf qemu-system-misc");
}

Machine choose(const std::string& target, const Toolchain& toolchain) {
  const auto native_or_emulated = [&](lir::Isa isa, const std::string& architecture, const std::string& plainest_cpu) {
    if (lir::host_runs(isa) && !toolchain.emulated_cpu) return native(toolchain);
    return user_mode(architecture, toolchain.emulated_cpu.value_or(plainest_cpu), toolchain);
  };
  if (target == "generic") return native(toolchain);
  if (target == "x86-avx2") return native_or_emulated(lir::Isa::Avx2, "x86_64", "Haswell");
  if (target == "aarch64") return native_or_emulated(lir::Isa::Neon, "aarch64", "cortex-a53");
  if (target == "x86-avx512") return lir::host_runs(lir::Isa::Avx512) ? native(toolchain) : with_simde(toolchain);
  if (target == "cortex-m0") return cortex_m({"-mcpu=cortex-m0plus"}, "mps2-an385", toolchain);
  if (target == "cortex-m4")
    return cortex_m({"-mcpu=cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"}, "mps2-an386", toolchain);
  if (target == "cortex-m55") return cortex_m({"-mcpu=cortex-m55", "-mfloat-abi=hard"}, nullptr, toolchain);
  if (target == "rv32imc") return risc_v(toolchain);
  throw UserError("the target {} is unknown to this itc-quant; update it, or quantize the model again", target);
}

}  // namespace

Machine machine_for(const std::string& target, const Toolchain& toolchain) {
  Machine machine = choose(target, toolchain);
  for (const Command& tool : {machine.compile, machine.link, machine.emulator}) {
    if (tool.empty() || is_on_path(tool[0])) continue;
    machine.obstacle = fmt::format("{} is not on the PATH; on Debian or Ubuntu: sudo apt-get install {}", tool[0],
                                   tool[0] == "clang" ? "clang" : machine.packages);
    break;
  }
  ensure(!toolchain.sanitize || machine.emulator.empty(), "the sanitizers do not run under an emulator");
  return machine;
}

}  // namespace itc::device

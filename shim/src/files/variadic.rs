//! Functions with any number of arguments, which stable Rust cannot define. Each keeps the registers while the shim
//! looks at its first argument, and then jumps to libc.

use std::arch::naked_asm;

use super::children::after_files;
use super::letting_go;
use crate::next::Word;

macro_rules! before {
    ($($name:ident)|+ => $look:expr) => {$(
        const _: () = {
            original!(ORIGINAL = $name);

            extern "C" fn look(first: Word) -> Word {
                $look(first);
                ORIGINAL.find()
            }

            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                naked_asm!(
                    ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax", "push \\register", ".endr",
                    "sub rsp, 128",
                    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7", "movups [rsp + 16 * \\n], xmm\\n", ".endr",
                    "call {look}",
                    "mov r11, rax",
                    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7", "movups xmm\\n, [rsp + 16 * \\n]", ".endr",
                    "add rsp, 128",
                    ".irp register, rax, r9, r8, rcx, rdx, rsi, rdi", "pop \\register", ".endr",
                    "jmp r11",
                    look = sym look,
                )
            }
        };
    )+};
}

before!(dprintf | __dprintf_chk => |fd| letting_go(fd, || 0));
before!(execl | execle | execlp => |_| after_files(|| 0));

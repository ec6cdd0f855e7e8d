//! What each [`Service`] does when a kernel calls it.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering};

use super::fault::Fault;
use super::fiber::{self, Pause};
use super::meeting::Arrival;
use super::print::{self, Message};
use super::worker::current;
use crate::abi::Service;

/// The symbol and address of each service.
pub(crate) fn imports() -> impl Iterator<Item = (&'static str, usize)> {
    Service::ALL.iter().map(|service| {
        let address: *const () = match service {
            Service::State | Service::GroupState => state as _,
            Service::Meet => meet as _,
            Service::Admit => admit as _,
            Service::Tick => tick as _,
            Service::Trap => trap as _,
            Service::Unreachable => unreachable as _,
            Service::Region => region as _,
            Service::Copy => copy as _,
            Service::Print => print as _,
            Service::PrintRecord => print_record as _,
            Service::PrintBegin => print_begin as _,
            Service::PrintPiece => print_piece as _,
            Service::Clock => clock as _,
        };
        (service.symbol(), address as usize)
    })
}

extern "C" fn state() -> usize {
    current(|worker| worker.state_address())
}

extern "C" fn meet(number: u32, position: u32, value: u64, argument: u64, mask: u64) -> u64 {
    let meeting = current(|worker| worker.job.code.facts.meetings[number as usize]);
    fiber::pause(Pause::Waiting(Arrival {
        meeting,
        position,
        value,
        argument,
        mask,
    }))
}

extern "C" fn admit(address: usize, length: usize, origin: usize, write: u32) {
    current(|worker| worker.admit(address, length, origin, write != 0));
}

extern "C" fn tick() {
    current(|worker| worker.tick());
}

extern "C" fn trap() {
    fiber::fail(Fault::Trap)
}

extern "C" fn unreachable() {
    fiber::fail(Fault::Unreachable)
}

extern "C" fn region(address: usize) -> u64 {
    current(|worker| worker.region(address)) as u64
}

extern "C" fn copy(
    to: usize,
    to_stride: usize,
    from: usize,
    from_stride: usize,
    count: usize,
    size: usize,
) {
    let checking = current(|worker| worker.job.order().is_some());
    for index in 0..count {
        let at = |start: usize, stride| start.wrapping_add(index.wrapping_mul(stride));
        if checking {
            admit(at(from, from_stride), size, from, 0);
            admit(at(to, to_stride), size, to, 1);
        }
        // SAFETY: these are the kernel's own accesses, made on its fiber, where a crash is caught.
        unsafe { libc::memmove(at(to, to_stride) as _, at(from, from_stride) as _, size) };
    }
}

extern "C" fn print(format: usize, arguments: usize) {
    // SAFETY: as for `copy`. Nothing is locked or borrowed meanwhile.
    let text = unsafe { print::packed(format, arguments) };
    current(|worker| {
        worker.begin_message(Message::None);
        worker.record.borrow_mut().printed.extend(text);
    });
}

extern "C" fn print_record(size: usize, formats: usize) -> usize {
    // SAFETY: as for `print`.
    let formats = String::from_utf8_lossy(&unsafe { print::string(formats) }).into_owned();
    // A null pointer tells the kernel that there is no room.
    if size > 1 << 20 {
        return 0;
    }
    let mut bytes = vec![0; size];
    let address = bytes.as_mut_ptr() as usize;
    current(|worker| worker.begin_message(Message::Record { bytes, formats }));
    address
}

extern "C" fn print_begin() {
    current(|worker| worker.begin_message(Message::Pieces(Vec::new())));
}

extern "C" fn print_piece(value: usize, is_string: u32) {
    let piece = if is_string == 0 {
        value.to_le_bytes().to_vec()
    } else {
        // SAFETY: as for `print`.
        unsafe { print::string(value) }
    };
    current(|worker| {
        if let Message::Pieces(pieces) = &mut *worker.message.borrow_mut() {
            pieces.push(piece);
        }
    });
}

extern "C" fn clock() -> u64 {
    static TICKS: AtomicU64 = AtomicU64::new(0);
    TICKS.fetch_add(1000, Ordering::Relaxed)
}

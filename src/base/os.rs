//! The few C library calls that the standard library does not wrap.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::time::Duration;

/// C's `strtod`, if it reads all of `text`.
#[cold]
pub fn strtod(text: &[u8]) -> Option<f64> {
    let text = CString::new(text).ok()?;
    let mut end = std::ptr::null_mut();
    // SAFETY: `text` ends with a NUL, and `strtod` leaves `end` inside it.
    unsafe {
        let number = libc::strtod(text.as_ptr(), &mut end);
        (*end == 0).then_some(number)
    }
}

/// Processor time in user code and in the kernel. `who` is one of libc's `RUSAGE_` constants.
pub fn cpu_time(who: libc::c_int) -> (Duration, Duration) {
    // SAFETY: `rusage` is plain integers, so zeros are valid, and the call only fills it in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(who, &mut usage);
        usage
    };
    let duration = |t: libc::timeval| Duration::new(t.tv_sec as u64, t.tv_usec as u32 * 1000);
    (duration(usage.ru_utime), duration(usage.ru_stime))
}

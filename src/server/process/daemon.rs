//! Moving to the background.
//!
//! The parent stays until the child is ready or dead, and the child keeps the terminal until
//! then, so whoever starts the server sees why it failed and gets a true exit status.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::sync::Mutex;

/// The child's end of the pipe that the parent waits on.
static PARENT: Mutex<Option<PipeWriter>> = Mutex::new(None);

fn check(status: libc::c_int) -> io::Result<libc::c_int> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(status) }
}

/// Returns only in the child, which leads a new session.
pub fn fork() -> io::Result<()> {
    let (mut from_child, to_parent) = io::pipe()?;
    // SAFETY: the process has one thread so far, so the child inherits no lock that is held.
    if check(unsafe { libc::fork() })? != 0 {
        drop(to_parent);
        std::process::exit(from_child.read_exact(&mut [0]).is_err().into());
    }
    // SAFETY: it takes no arguments and touches no memory.
    check(unsafe { libc::setsid() })?;
    *PARENT.lock().expect("a panic ends the process") = Some(to_parent);
    Ok(())
}

/// Gives up the standard streams and lets the parent exit, if there is one waiting.
pub fn detach() -> io::Result<()> {
    let Some(mut parent) = PARENT.lock().expect("a panic ends the process").take() else {
        return Ok(());
    };
    parent.write_all(&[0])?;
    let nowhere = File::options().read(true).write(true).open("/dev/null")?;
    for stream in [libc::STDIN_FILENO, libc::STDOUT_FILENO, libc::STDERR_FILENO] {
        // SAFETY: both descriptors are open, and the standard one stays so.
        check(unsafe { libc::dup2(nowhere.as_raw_fd(), stream) })?;
    }
    Ok(())
}

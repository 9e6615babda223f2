//! Sending signals, catching them, and dying of them.

use std::io;
use std::task::Poll;

use rustix::process::{self, Pid, kill_process};
use tokio::signal::unix::{self, SignalKind};

pub use crate::signal_kind::Signal;

impl Signal {
    /// A process that has gone is no error.
    pub fn send_to(self, pid: u32) {
        if let Some(pid) = i32::try_from(pid).ok().and_then(Pid::from_raw) {
            let _ = kill_process(pid, self.native());
        }
    }

    /// Ends this process as if the signal had never been caught.
    pub fn die(self) -> io::Result<()> {
        signal_hook::low_level::emulate_default_handler(self.native().as_raw())
    }

    pub(super) fn native(self) -> process::Signal {
        match self {
            Self::Interrupt => process::Signal::INT,
            Self::Quit => process::Signal::QUIT,
            Self::HangUp => process::Signal::HUP,
            Self::Terminate => process::Signal::TERM,
            Self::Finish => process::Signal::URG,
            Self::Abandon => process::Signal::USR1,
            Self::Resume => process::Signal::CONT,
            Self::Kill => process::Signal::KILL,
        }
    }
}

/// Signals that no longer end the process. They stay caught after this is dropped.
pub struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    pub fn catch(signals: &[Signal]) -> io::Result<Self> {
        let caught = signals.iter().map(|&signal| Ok((signal, catch(signal.native())?)));
        caught.collect::<io::Result<_>>().map(Self)
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Signal {
        std::future::poll_fn(|context| {
            let arrived = self
                .0
                .iter_mut()
                .find_map(|(signal, stream)| stream.poll_recv(context).is_ready().then_some(*signal));
            arrived.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

/// From now on, a write past a file size limit fails as on a full disk, and does not end the process.
pub fn survive_file_size_limit() -> io::Result<()> {
    catch(process::Signal::XFSZ).map(drop)
}

fn catch(signal: process::Signal) -> io::Result<unix::Signal> {
    unix::signal(SignalKind::from_raw(signal.as_raw()))
}

//! Only a console sends signals. So a process that catches one also waits for an event that is named for both, and to
//! any other process a signal does what it would do uncaught.

use std::collections::HashMap;
use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::null;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::task::{Context, Poll};

use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use windows_sys::Win32::Foundation::{FILETIME, STATUS_CONTROL_C_EXIT, WAIT_OBJECT_0};
use windows_sys::Win32::System::Threading::{
    CreateEventW, EVENT_MODIFY_STATE, GetProcessTimes, INFINITE, OpenEventW,
    PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_TERMINATE, SetEvent, TerminateProcess, WaitForSingleObject,
};

use super::handle::{self, check, wide};
pub use crate::signal_kind::Signal;

impl Signal {
    pub fn send_to(self, pid: u32) {
        // SAFETY: the name ends in a zero, and the handle is new.
        let open =
            |name: Vec<u16>| unsafe { handle::owned(OpenEventW(EVENT_MODIFY_STATE, 0, name.as_ptr())) };
        if let Ok(event) = self.event_name(pid).and_then(open) {
            // SAFETY: the event is open.
            unsafe { SetEvent(event.as_raw_handle()) };
        } else if !matches!(self, Self::Finish | Self::Resume)
            && let Ok(process) = handle::process(pid, PROCESS_TERMINATE)
        {
            // SAFETY: the process is open.
            unsafe { TerminateProcess(process.as_raw_handle(), 1) };
        }
    }

    pub fn die(self) -> io::Result<()> {
        std::process::exit(STATUS_CONTROL_C_EXIT)
    }

    /// It is the same in each of the user's logins. The time of the start keeps others from making it beforehand.
    fn event_name(self, pid: u32) -> io::Result<Vec<u16>> {
        let process = handle::process(pid, PROCESS_QUERY_LIMITED_INFORMATION)?;
        let [start, exit, kernel, user] = &mut [FILETIME::default(); 4];
        // SAFETY: the process is open, and the pointers are to times.
        check(unsafe { GetProcessTimes(process.as_raw_handle(), start, exit, kernel, user) })?;
        Ok(wide(format!(r"Global\sidewire-{self:?}-{pid}-{}", start.dwLowDateTime)))
    }
}

type Source = Box<dyn FnMut(&mut Context<'_>) -> Poll<Option<()>> + Send>;

pub struct Signals(Vec<(Signal, Source)>);

impl Signals {
    pub fn catch(signals: &[Signal]) -> io::Result<Self> {
        let mut sources = Vec::new();
        for &signal in signals {
            let from_console: Option<Source> = match signal {
                Signal::Interrupt => Some(source(ctrl_c()?, |it, context| it.poll_recv(context))),
                Signal::Quit => Some(source(ctrl_break()?, |it, context| it.poll_recv(context))),
                Signal::HangUp => Some(source(ctrl_close()?, |it, context| it.poll_recv(context))),
                _ => None,
            };
            sources.extend(from_console.into_iter().chain([from_process(signal)?]).map(|it| (signal, it)));
        }
        Ok(Self(sources))
    }

    pub async fn next(&mut self) -> Signal {
        std::future::poll_fn(|context| {
            let arrived =
                self.0.iter_mut().find_map(|(signal, source)| source(context).is_ready().then_some(*signal));
            arrived.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

fn source<T: Send + 'static>(
    mut stream: T,
    poll: fn(&mut T, &mut Context<'_>) -> Poll<Option<()>>,
) -> Source {
    Box::new(move |context| poll(&mut stream, context))
}

/// Who is told of each signal that is caught.
static CATCHERS: LazyLock<Mutex<HashMap<Signal, Vec<UnboundedSender<()>>>>> = LazyLock::new(Mutex::default);

fn from_process(signal: Signal) -> io::Result<Source> {
    let mut catchers = CATCHERS.lock().unwrap_or_else(PoisonError::into_inner);
    if !catchers.contains_key(&signal) {
        let name = signal.event_name(std::process::id())?;
        // SAFETY: the name ends in a zero, and the handle is new.
        let event = unsafe { handle::owned(CreateEventW(null(), 0, 0, name.as_ptr())) }?;
        std::thread::Builder::new().spawn(move || announce(signal, &event))?;
    }
    let (sender, receiver) = unbounded_channel();
    catchers.entry(signal).or_default().push(sender);
    Ok(source(receiver, |it, context| it.poll_recv(context)))
}

fn announce(signal: Signal, event: &OwnedHandle) {
    // SAFETY: the event is open.
    while unsafe { WaitForSingleObject(event.as_raw_handle(), INFINITE) } == WAIT_OBJECT_0 {
        let mut catchers = CATCHERS.lock().unwrap_or_else(PoisonError::into_inner);
        catchers.entry(signal).or_default().retain(|catcher| catcher.send(()).is_ok());
    }
}

/// Windows has no such limit.
pub fn survive_file_size_limit() -> io::Result<()> {
    Ok(())
}

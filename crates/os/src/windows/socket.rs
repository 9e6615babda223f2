//! A socket goes to another process as a description, from which only that process can make a copy.

use std::io;
use std::net::TcpListener;
use std::os::windows::io::{AsRawSocket, FromRawSocket};

use windows_sys::Win32::Networking::WinSock::{
    FROM_PROTOCOL_INFO as DESCRIBED, INVALID_SOCKET, WSA_FLAG_NO_HANDLE_INHERIT, WSA_FLAG_OVERLAPPED,
    WSADATA, WSADuplicateSocketW, WSAPROTOCOL_INFOW, WSASocketW, WSAStartup,
};

use super::handle::check;

#[repr(C, align(4))]
pub struct Description(pub [u8; size_of::<WSAPROTOCOL_INFOW>()]);

impl Description {
    pub const EMPTY: Self = Self([0; _]);

    pub fn of(socket: &TcpListener, pid: u32) -> io::Result<Self> {
        let mut this = Self::EMPTY;
        // SAFETY: the socket is open, and `this` has the size and alignment of what is written.
        let code = unsafe { WSADuplicateSocketW(socket.as_raw_socket() as _, pid, (&raw mut this).cast()) };
        check((code == 0).into()).map(|()| this)
    }

    pub fn open(self) -> io::Result<TcpListener> {
        let flags = WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT;
        // SAFETY: both pointers are to values of the right size, and the socket that it gives is new.
        unsafe {
            // The standard library starts Winsock only with its own first socket.
            WSAStartup(0x202, &mut WSADATA::default());
            let socket = WSASocketW(DESCRIBED, DESCRIBED, DESCRIBED, (&raw const self).cast(), 0, flags);
            check((socket != INVALID_SOCKET).into())?;
            Ok(TcpListener::from_raw_socket(socket as _))
        }
    }
}

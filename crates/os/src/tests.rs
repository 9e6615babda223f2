//! What every system's modules must do alike.

use std::fs;
use std::io::Write;
use std::net::{TcpListener, TcpStream};

use crate::file::{self, Identity, Stamp};
use crate::handover::{self, Inbox};
use crate::process::Process;
use crate::signal::{Signal, Signals};
use crate::{lock, network};

#[test]
fn new_files_and_the_folders_on_their_way_are_private() {
    let scratch = tempfile::tempdir().unwrap();
    let secret = scratch.path().join("a").join("b").join("secret");
    file::create_private_folder(secret.parent().unwrap()).unwrap();
    for part in ["one ", "two"] {
        file::open_private(&secret).unwrap().write_all(part.as_bytes()).unwrap();
    }
    assert_eq!(fs::read_to_string(&secret).unwrap(), "one two");
    assert!(secret.ancestors().take(3).all(|path| file::is_private(path).unwrap()));
    assert!(!file::is_private(scratch.path().ancestors().last().unwrap()).unwrap());
    assert!(file::create_private_folder(&secret).is_err());
}

#[test]
fn a_file_can_be_replaced_while_it_is_read_and_then_is_another() {
    let scratch = tempfile::tempdir().unwrap();
    let [old, new] = ["old", "new"].map(|name| scratch.path().join(name));
    [&old, &new].into_iter().for_each(|file| fs::write(file, "same").unwrap());
    let (identity, stamp) = (Identity::of(&old).unwrap(), Stamp::of(&old));
    let reader = fs::File::open(&old).unwrap();
    // Older versions of Windows wait until it has gone.
    let reading = std::thread::spawn(move || std::io::read_to_string(reader).unwrap());
    file::replace(&new, &old).unwrap();
    assert!(Identity::of(&old).unwrap() != identity && Stamp::of(&old) != stamp);
    assert!(Stamp::of(&new) == Stamp::default() && reading.join().unwrap() == "same");
}

#[test]
fn a_folder_is_held_until_its_last_holder_lets_go() {
    let scratch = tempfile::tempdir().unwrap();
    for holder in [(); 2].map(|()| lock::Shared::take(scratch.path()).unwrap()) {
        assert!(lock::Shared::is_held(scratch.path()));
        holder.release();
    }
    assert!(!lock::Shared::is_held(scratch.path()));
}

#[tokio::test]
async fn a_socket_and_a_claim_outlast_their_giver() {
    let _turn = crate::process::ONE_AT_A_TIME.lock().await;
    let scratch = tempfile::tempdir().unwrap();
    let path = scratch.path().join("lock");
    let (socket, claim) = (TcpListener::bind("127.0.0.1:0").unwrap(), lock::claim(&path).unwrap().unwrap());
    let (mut inbox, address) = (Inbox::open().unwrap(), socket.local_addr().unwrap());
    let to = inbox.address();
    let giving = tokio::task::spawn_blocking(move || handover::give(&to, &socket, &claim, 7));
    let mut giver = inbox.accept().await.unwrap();
    let (socket, claim, message) = giver.receive().await.unwrap();
    giver.acknowledge().await.unwrap();
    giving.await.unwrap().unwrap();

    let client = TcpStream::connect(address).unwrap();
    assert_eq!((socket.accept().unwrap().1, message), (client.local_addr().unwrap(), 7));
    assert!(lock::is_claimed(&path) && lock::claim(&path).unwrap().is_none());
    drop(claim);
    assert!(!lock::is_claimed(&path));
}

#[tokio::test]
async fn an_address_that_is_in_use_cannot_be_taken() {
    let first = network::listen("127.0.0.1:0".parse().unwrap()).unwrap();
    assert!(network::listen(first.local_addr().unwrap()).is_err());
}

#[tokio::test]
async fn a_signal_that_is_caught_arrives_each_time() {
    let mut signals = Signals::catch(&[Signal::Finish, Signal::Abandon]).unwrap();
    for signal in [Signal::Finish, Signal::Abandon, Signal::Finish] {
        signal.send_to(std::process::id());
        assert_eq!(signals.next().await, signal);
    }
}

#[test]
fn the_process_at_an_address_is_found_with_what_it_was_started_with() {
    let _turn = crate::process::ONE_AT_A_TIME.blocking_lock();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = TcpStream::connect(server.local_addr().unwrap()).unwrap();
    // Wine knows a socket's owner only once that has used it.
    std::io::Write::write_all(&mut &client, b".").unwrap();
    let [own] = &Process::at(client.local_addr().unwrap(), |_| false)[..] else { panic!("not one owner") };
    assert_eq!((own.pid, &own.args), (std::process::id(), &Vec::from_iter(std::env::args())));
    assert_eq!(own.variables.get("PATH"), Some(&std::env::var("PATH").unwrap()));
    assert_eq!(own.directory, std::env::current_dir().ok());
}

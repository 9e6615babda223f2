//! What one process can tell another from outside.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signal {
    /// Ctrl+C.
    Interrupt,
    /// Ctrl+\, or Ctrl+Break.
    Quit,
    /// The terminal has gone.
    HangUp,
    /// Asks a process to end in good order.
    Terminate,
    /// Asks one of sidewire's processes to finish its work and end. It can be repeated, and other programs ignore it.
    Finish,
    /// Asks one of sidewire's processes to drop its work and end.
    Abandon,
    /// Wakes a suspended process.
    Resume,
    /// Ends a process without asking. It cannot be caught.
    Kill,
}

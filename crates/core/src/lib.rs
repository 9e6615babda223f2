//! Every decision sidewire makes about the wire, without I/O.

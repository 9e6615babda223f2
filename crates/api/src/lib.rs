//! Types and client of sidewire's control API.

//! Kilo.

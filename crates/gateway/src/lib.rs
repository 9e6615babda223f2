//! sidewire's listener, relay, conversation registry and ledger.

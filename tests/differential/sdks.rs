//! The official SDKs of the clouds, through the gateway.

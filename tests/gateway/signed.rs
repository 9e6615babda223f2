//! Requests that are signed for AWS.

//! The tls tests.

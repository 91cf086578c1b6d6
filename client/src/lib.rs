//! The `cxagent` program. It holds no agent logic: all that it does goes through the protocol.

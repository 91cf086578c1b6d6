//! The traits that tie a method's parameters to its name and result.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The parameters of a method.
pub trait Request: Serialize + DeserializeOwned + Send + 'static {
    const METHOD: &'static str;
    type Reply: Serialize + DeserializeOwned + Send + 'static;
}

/// The parameters of a method that starts a subscription. Its result is the subscription's id.
pub trait Subscribe: Serialize + DeserializeOwned + Send + 'static {
    const METHOD: &'static str;
    const NOTIFICATION: &'static str;
    /// The method that ends it, with [`Unsubscribe`](crate::Unsubscribe) as its parameters.
    const UNSUBSCRIBE: &'static str;
    type Item: Serialize + DeserializeOwned + Send + 'static;
}

//! The methods that log in to a model service, and out of it.

use macro_rules_attribute::apply;

use crate::Variables;

/// Begins a login to a model service. The daemon completes it when the browser comes back.
#[apply(params)]
pub struct StartLogin {
    /// The only service is `chatgpt`.
    pub service: String,
    pub env: Option<Variables>,
}

#[apply(shape)]
pub struct StartedLogin {
    pub login_id: String,
    /// For the user to open in a browser.
    pub url: String,
}

/// Waits for the end of a login, which comes within ten minutes. A failed login is an error.
#[apply(params)]
pub struct WaitForLogin {
    pub login_id: String,
}

/// Deletes the stored tokens of a model service, and asks the service to revoke them.
#[apply(params)]
pub struct LogOut {
    pub service: String,
    pub env: Option<Variables>,
}

#[apply(shape)]
pub struct LoggedOut {
    /// Why the tokens could not be revoked. They are deleted all the same.
    pub warning: Option<String>,
}

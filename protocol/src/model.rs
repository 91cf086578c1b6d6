//! The models that can be used.

use macro_rules_attribute::apply;

use crate::Variables;

/// Lists each instance's own model and the others that its server offers. Without a config, the
/// instances are the services whose keys are in the environment.
#[apply(params)]
pub struct ListModels {
    /// Lists only this instance's models.
    pub provider: Option<String>,
    pub env: Option<Variables>,
}

#[apply(shape)]
pub struct Models {
    /// Each instance's own model comes first, and then its others, the most suitable first.
    pub models: Vec<ModelInfo>,
    /// The name of the model that a new session gets.
    pub default: Option<String>,
    /// Why a server's own list is missing.
    pub warnings: Vec<String>,
}

/// A figure that is not known is left out.
#[apply(shape)]
pub struct ModelInfo {
    /// What the setting `provider` takes for this model: `INSTANCE` or `INSTANCE/MODEL`.
    pub name: String,
    /// The name of the instance.
    pub provider: String,
    pub model: String,
    pub window: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub pricing: Option<ModelPrices>,
    /// The values of the setting `effort` that make a difference to it, from the lowest.
    pub efforts: Option<Vec<String>>,
}

/// Prices for a million tokens. The two cache prices default to `input`.
#[apply(shape)]
pub struct ModelPrices {
    pub input: f64,
    pub output: f64,
    pub cached_input: Option<f64>,
    pub cache_write: Option<f64>,
    pub currency: String,
}

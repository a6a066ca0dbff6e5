//! Numerical building blocks that know nothing of models or samplers.

pub(crate) mod aligned;
pub(crate) mod linalg;
pub(crate) mod normal;

//! Numerical building blocks that know nothing of models or samplers.

pub(crate) mod aligned;
pub(crate) mod bivariate;
pub(crate) mod linalg;
pub(crate) mod normal;
pub(crate) mod root;
pub(crate) mod tabulated;
pub(crate) mod tails;

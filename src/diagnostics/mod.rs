//! R-hat, effective sample size, Monte Carlo error and autocorrelation. Nothing here knows of models.

# Real JAGS draws of the pumps model must pass, and fail under another prior.
#
# Usage: Rscript tests/peers/jags.R path/to/gibbsbench
binary <- commandArgs(trailingOnly = TRUE)[1]

judge <- function(alpha_rate) {
  code <- "model {
    alpha ~ dexp(alpha_rate)
    beta ~ dgamma(0.1, 1)
    for (i in 1:10) {
      theta[i] ~ dgamma(alpha, beta)
      failures[i] ~ dpois(theta[i] * hours[i])
    }
  }"
  data <- list(
    alpha_rate = alpha_rate,
    failures = c(5, 1, 5, 14, 3, 19, 1, 1, 4, 22),
    hours = c(94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5)
  )
  seeds <- lapply(1:4, function(i) {
    list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = i)
  })
  model <- rjags::jags.model(textConnection(code), data, seeds, 4, quiet = TRUE)
  draws <- rjags::coda.samples(
    model, c("alpha", "beta", "theta"), 25000,
    progress.bar = "none"
  )
  files <- replicate(4, tempfile(fileext = ".csv"))
  for (i in 1:4) write.csv(signif(as.matrix(draws[[i]]), 6), files[i])
  system2(binary, c("diagnose", files, "--against", "pumps"))
}

stopifnot(judge(1) == 0, judge(2) == 1)

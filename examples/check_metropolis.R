# Metropolis on the log of a Poisson rate:
#   gibbsbench check -- Rscript examples/check_metropolis.R
# With --faulty, the Jacobian is left out.
job <- jsonlite::fromJSON(file("stdin"), simplifyDataFrame = FALSE)
jacobian <- if ("--faulty" %in% commandArgs(TRUE)) 0 else 1

log_density <- function(rate, y) {
  dgamma(rate, 2, 1, log = TRUE) + sum(dpois(y, rate, log = TRUE)) +
    jacobian * log(rate)
}

cat("chain,draw,rate\n")
for (chain in job$chains) {
  set.seed(chain$seed)
  rate <- rgamma(1, 2, 1)
  y <- rpois(10, rate)
  for (i in seq_len(job$sweeps)) {
    proposal <- rate[i] * exp(rnorm(1, 0, 0.4))
    ratio <- log_density(proposal, y) - log_density(rate[i], y)
    rate[i + 1] <- if (log(runif(1)) < ratio) proposal else rate[i]
  }
  writeLines(sprintf("%d,%d,%.17g", chain$id, 0:job$sweeps, rate))
}

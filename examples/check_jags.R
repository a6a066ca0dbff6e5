# Simulation-based calibration of a JAGS model:
#   gibbsbench check --refit -- Rscript examples/check_jags.R
# With --faulty, the model gives dnorm a variance where a precision belongs.
job <- jsonlite::fromJSON(file("stdin"), simplifyDataFrame = FALSE)
precision <- if ("--faulty" %in% commandArgs(TRUE)) "1 / tau" else "tau"
model <- sprintf("model {
  mu ~ dnorm(0, 1 / 9)
  tau ~ dgamma(3, 2)
  for (i in 1:10) { y[i] ~ dnorm(mu, %s) }
}", precision)

cat("chain,draw,mu,tau,log_lik\n")
for (chain in job$chains) {
  set.seed(chain$seed)
  mu <- rnorm(1, 0, 3)
  tau <- rgamma(1, 3, 2)
  y <- rnorm(10, mu, 1 / sqrt(tau))

  text <- textConnection(model)
  seed <- list(.RNG.name = "base::Super-Duper", .RNG.seed = sample.int(1e9, 1))
  fit <- rjags::jags.model(text, list(y = y), seed, n.adapt = 0, quiet = TRUE)
  close(text)
  rjags::adapt(fit, 50, end.adaptation = TRUE, progress.bar = "none")
  update(fit, 50, progress.bar = "none")
  draws <- rjags::jags.samples(fit, c("mu", "tau"), job$sweeps,
    progress.bar = "none"
  )

  mu <- c(mu, draws$mu)
  tau <- c(tau, draws$tau)
  log_lik <- 5 * log(tau) - tau / 2 * colSums(outer(y, mu, "-")^2)
  writeLines(sprintf(
    "%d,%d,%.17g,%.17g,%.17g", chain$id, 0:job$sweeps, mu, tau, log_lik
  ))
}

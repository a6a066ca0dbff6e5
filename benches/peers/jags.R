# ESS per second of JAGS and gibbsbench on one core: eight schools and pumps.
#
# Usage: Rscript benches/peers/jags.R path/to/gibbsbench
#
# Both make 64 chains of 10,000 draws. The ESS is the least bulk ESS of any
# variable. JAGS is timed for its sampling alone; gibbsbench both so and as a
# whole process, with its diagnostics and verdict.
binary <- commandArgs(trailingOnly = TRUE)[1]
chains <- 64
draws <- 10000
repeats <- 3

schools <- function(theta) {
  list(
    code = paste("model {
      mu ~ dnorm(0, 1 / 25)
      tau ~ dt(0, 1 / 25, 1) T(0, )
      for (j in 1:8) {", theta, "
        y[j] ~ dnorm(theta[j], 1 / sigma[j]^2)
      }
    }"),
    data = list(
      y = c(28, 8, -3, 7, -1, 1, 18, 12),
      sigma = c(15, 10, 16, 11, 9, 11, 10, 18)
    ),
    variables = c("mu", "tau", "theta")
  )
}
cases <- list(
  "eight-schools" = schools("z[j] ~ dnorm(0, 1)\n theta[j] <- mu + tau * z[j]"),
  "eight-schools-centered" = schools("theta[j] ~ dnorm(mu, 1 / tau^2)"),
  "pumps" = list(
    code = "model {
      alpha ~ dexp(1)
      beta ~ dgamma(0.1, 1)
      for (i in 1:10) {
        theta[i] ~ dgamma(alpha, beta)
        counts[i] ~ dpois(theta[i] * exposures[i])
      }
    }",
    data = list(
      counts = c(5, 1, 5, 14, 3, 19, 1, 1, 4, 22),
      exposures = c(94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5)
    ),
    variables = c("alpha", "beta", "theta")
  )
)

run_jags <- function(case) {
  seeds <- lapply(seq_len(chains), function(i) {
    list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = i)
  })
  model <- rjags::jags.model(
    textConnection(case$code), case$data, seeds, chains,
    n.adapt = 500, quiet = TRUE
  )
  update(model, 500, progress.bar = "none")
  before <- proc.time()
  kept <- rjags::jags.samples(
    model, case$variables, draws,
    progress.bar = "none"
  )
  time <- proc.time() - before
  ess <- lapply(kept, function(x) apply(unclass(x), 1, posterior::ess_bulk))
  list(
    ess = min(unlist(ess)),
    seconds = time[["user.self"]] + time[["sys.self"]]
  )
}

run_ours <- function(name) {
  config <- tempfile(fileext = ".toml")
  system2(binary, c("new", name), stdout = config)
  flags <- c("--json", "--threads", 1, "--no-report", "--out", tempfile())
  before <- proc.time()
  text <- system2(binary, c("run", config, flags), TRUE, stderr = FALSE)
  time <- proc.time() - before
  record <- jsonlite::fromJSON(text)
  stopifnot(record$chains == chains, record$draws == draws)
  stopifnot(record$verdict$status == "pass")
  list(
    ess = min(record$variables$ess_bulk),
    sampling = record$timing$sampling_seconds,
    seconds = time[["user.child"]] + time[["sys.child"]]
  )
}

fastest <- function(run) {
  results <- replicate(repeats, run(), simplify = FALSE)
  results[[which.min(vapply(results, function(result) result$seconds, 0))]]
}

rows <- lapply(names(cases), function(name) {
  jags <- fastest(function() run_jags(cases[[name]]))
  ours <- fastest(function() run_ours(name))
  rates <- c(jags$ess / jags$seconds, ours$ess / c(ours$sampling, ours$seconds))
  data.frame(
    config = name,
    jags_ess = round(jags$ess),
    our_ess = round(ours$ess),
    jags_per_s = round(rates[1]),
    sampling_per_s = round(rates[2]),
    process_per_s = round(rates[3]),
    sampling_ratio = round(rates[2] / rates[1], 1),
    process_ratio = round(rates[3] / rates[1], 1)
  )
})
cat("JAGS", format(rjags::jags.version()), "\n")
print(do.call(rbind, rows), row.names = FALSE, width = 200)

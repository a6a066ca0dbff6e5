# Checks the answers in tests/cases/pinned against posterior and coda.
# Run it from the top of the repository. With --write, it makes the case anew.

folder <- file.path("tests", "cases", "pinned")
draws_file <- file.path(folder, "draws.csv")
answers_file <- file.path(folder, "expected.json")
chains <- 8
draws <- 120
superchains <- 4
batch_size <- 30
alpha <- 0.001
write <- "--write" %in% commandArgs(trailingOnly = TRUE)

simulate_chain <- function(chain) {
  series <- function(ar) as.numeric(stats::arima.sim(list(ar = ar), draws))
  a <- series(0.7)
  b <- 100 + a + series(c(0.5, -0.4)) + chain / 10
  skewed <- exp(series(0.2) - a / 4)
  data.frame(chain, draw = seq_len(draws), signif(cbind(a, b, skewed), 7))
}

if (write) {
  set.seed(1)
  made <- do.call(rbind, lapply(seq_len(chains), simulate_chain))
  utils::write.csv(made, draws_file, row.names = FALSE, quote = FALSE)
}
rows <- utils::read.csv(draws_file)
values <- as.matrix(rows[-(1:2)])
runs <- coda::mcmc.list(lapply(split(rows[-(1:2)], rows$chain), coda::mcmc))

variable_answers <- function(name) {
  x <- matrix(values[, name], draws)
  groups <- rep_len(seq_len(superchains), chains)
  z <- vapply(runs, function(run) coda::geweke.diag(run)$z[[name]], 0)
  between <- mean(tapply(colMeans(x), groups, stats::var))
  within <- mean(apply(x, 2, stats::var))
  f <- stats::qf(1 - alpha, superchains - 1, chains - superchains)
  excess <- f * superchains / chains * between / (between + within)
  list(
    rhat_nested = posterior::rhat_nested(x, superchain_ids = groups),
    rhat_nested_threshold = sqrt(1 + excess),
    geweke_z = z[[which.max(abs(z))]],
    ess_sd = posterior::ess_mean((x - mean(x))^2)
  )
}

tail_answers <- function(name) {
  x <- matrix(values[, name], draws)
  c(
    as.list(posterior::ess_quantile(x, c(0.05, 0.95))),
    as.list(posterior::mcse_quantile(x, c(0.05, 0.95))),
    list(
      ess_median = posterior::ess_median(x),
      mcse_median = posterior::mcse_median(x),
      pareto_k = posterior::pareto_khat(x),
      further = list(
        ess = unname(posterior::ess_quantile(x, 0.2)),
        mcse = unname(posterior::mcse_quantile(x, 0.2))
      ),
      hdi = c(coda::HPDinterval(coda::mcmc(c(x)), 0.9))
    )
  )
}

# The variable `a` serves as the log weights.
weighted_answers <- function() {
  weights <- exp(values[, "a"]) / sum(exp(values[, "a"]))
  moments <- stats::cov.wt(values, weights, cor = TRUE)
  of_variable <- function(name) {
    rising <- order(values[, name])
    at <- function(p) values[rising, name][cumsum(weights[rising]) >= p][[1]]
    list(
      mean = moments$center[[name]], sd = sqrt(moments$cov[name, name]),
      q5 = at(0.05), median = at(0.5), q95 = at(0.95)
    )
  }
  list(
    ess = 1 / sum(weights^2),
    pareto_k = posterior::pareto_khat(weights, tail = "right", r_eff = 1),
    pareto_k_threshold = posterior::pareto_khat_threshold(weights),
    correlation = moments$cor[1, 2],
    variables = sapply(colnames(values), of_variable, simplify = FALSE)
  )
}

# The interval when every chain's mean is a quarter of an sd from the truth.
realised_answers <- function(count) {
  bounds <- 16 * stats::qchisq(c(0.025, 0.975), count)
  list(chains = count, low = bounds[1], high = bounds[2])
}

# Vats, Flegal and Jones (2019), with plain batch means. Batches divide a chain
# evenly, so none spans two of the stacked chains.
batches <- (seq_len(nrow(values)) - 1) %/% batch_size
asymptotic <- batch_size * stats::cov(rowsum(values, batches) / batch_size)
ratio <- det(stats::cov(values)) / det(asymptotic)

answers <- jsonlite::toJSON(
  list(
    chains = chains,
    variables = sapply(colnames(values), variable_answers, simplify = FALSE),
    rhat = coda::gelman.diag(runs, autoburnin = FALSE)$mpsrf,
    ess = nrow(values) * ratio^(1 / ncol(values)),
    batch_size = batch_size,
    correlation = unname(stats::cor(values)),
    realised = lapply(c(1, 4, 1024, 1e6), realised_answers),
    tails = sapply(colnames(values), tail_answers, simplify = FALSE),
    weighted = weighted_answers()
  ),
  auto_unbox = TRUE, digits = NA, pretty = TRUE
)

if (write) {
  writeLines(answers, answers_file)
}
stopifnot(all.equal(
  jsonlite::fromJSON(answers),
  jsonlite::fromJSON(answers_file),
  tolerance = 1e-10
))

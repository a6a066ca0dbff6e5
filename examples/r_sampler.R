# Gibbs on the beta-binomial model:
#   gibbsbench run beta-binomial --set run.draws=2000 -- \
#     Rscript examples/r_sampler.R
job <- jsonlite::fromJSON(file("stdin"), simplifyDataFrame = FALSE)
model <- job$model

cat("chain,draw,x,theta\n")
for (chain in job$chains) {
  set.seed(chain$seed)
  x <- theta <- numeric(job$sweeps)
  current <- chain$start[2]
  for (i in seq_len(job$sweeps)) {
    x[i] <- rbinom(1, model$trials, current)
    current <- rbeta(1, model$alpha + x[i], model$beta + model$trials - x[i])
    theta[i] <- current
  }
  writeLines(sprintf("%d,%d,%.0f,%.17g", chain$id, seq_along(x), x, theta))
}

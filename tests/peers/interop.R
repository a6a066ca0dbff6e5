# R's half of interop.py: reads ours.csv, whose variables are the arguments,
# and writes the values that it found, and tables of its own.

table <- read.csv("ours.csv", check.names = FALSE)
names(table)[1:2] <- c(".chain", ".iteration")
draws <- posterior::as_draws_df(table)
variables <- posterior::variables(draws)
stopifnot(identical(variables, commandArgs(trailingOnly = TRUE)))
writeBin(as.vector(posterior::as_draws_array(draws)), "r.bin")

kept <- variables[c(1, min(3, length(variables)))]
rounded <- posterior::subset_draws(draws, variable = kept)
rounded <- as.data.frame(rounded)
rounded[kept] <- round(rounded[kept] * 64) / 64
write.csv(rounded, "r-write.csv")
write.csv2(rounded, "r-write2.csv", row.names = FALSE)
write.table(rounded, "r-table.txt")

# Chains side by side, as an array and as lists.
write.csv(posterior::as_draws_array(rounded), "r-array.csv")
write.csv(posterior::as_draws_list(rounded), "r-list.csv")
chains <- lapply(split(rounded[kept], rounded$.chain), as.matrix)
names(chains) <- paste0("chain", names(chains))
write.csv(chains, "r-nimble.csv")

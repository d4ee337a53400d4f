# Rscript bam.R ROWS PROBES INPUTS joint|additive. Prints what the workers in work.py print.
# Debian's default BLAS is slow; libopenblas0-pthread gives bam a fair one, and its threads.
suppressMessages(library(mgcv))
arguments <- commandArgs(trailingOnly = TRUE)
inputs <- paste0("x", seq_len(as.integer(arguments[3])) - 1)

read_columns <- function(path, names) {
  values <- readBin(path, "double", file.size(path) / 8)
  as.data.frame(matrix(values, ncol = length(names), dimnames = list(NULL, names)))
}
rows <- read_columns(arguments[1], c(inputs, "y"))

# About as many coefficients as the scikit-learn peers have, except on the few rows of a quick run.
margins <- if (nrow(rows) < 10000) "c(5, 4, 4)" else "c(7, 6, 6)"
terms <- if (arguments[4] == "joint") {
  sprintf("te(%s, k = %s)", paste(inputs, collapse = ", "), margins)
} else {
  sprintf("s(%s, bs = 'cr', k = 14)", inputs)
}
seconds <- system.time(
  model <- bam(reformulate(terms, "y"), family = scat(), data = rows, discrete = TRUE)
)[["elapsed"]]
fit <- predict(model, read_columns(arguments[2], inputs), discrete = FALSE)
cat(sprintf('{"seconds": %f, "fit": [%s]}\n', seconds, paste(sprintf("%.10g", fit), collapse = ", ")))

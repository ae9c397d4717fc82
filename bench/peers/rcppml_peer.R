# RcppML's NMF with its defaults. It serves requests as protocol.py does.
suppressPackageStartupMessages(library(Matrix))

read_array <- function(shared) {
  count <- shared$shape[1]
  switch(shared$dtype,
    float32 = readBin(shared$path, "double", count, size = 4),
    int32 = readBin(shared$path, "integer", count, size = 4),
    int64 = readBin(shared$path, "integer", count, size = 8)
  )
}

fit <- function(k) RcppML::nmf(input, k, seed = 1, verbose = FALSE)

peer <- list(
  get_version = function() paste("RcppML", packageVersion("RcppML")),
  load_matrix = function(x) {
    compressed <- sparseMatrix(
      i = read_array(x$indices), p = read_array(x$indptr), x = read_array(x$data),
      dims = if (x$by_column) x$shape else rev(x$shape), index1 = FALSE
    )
    # RcppML has the samples in columns, and the benchmark has them in rows.
    input <<- if (x$by_column) t(compressed) else compressed
    TRUE
  },
  run_default_fit = function(k, beta) {
    model <- fit(k)
    w <- model$w %*% diag(model$d, k)
    squares <- sum(input@x^2) - 2 * sum(crossprod(w, input) * model$h) + sum(crossprod(w) * tcrossprod(model$h))
    list(iterations = model$iter, loss = squares / 2)
  },
  time_default_fit = function(k, beta, iterations) system.time(fit(k))[["elapsed"]]
)

requests <- file("stdin", "r")
while (length(line <- readLines(requests, 1)) > 0) {
  request <- jsonlite::fromJSON(line)
  response <- do.call(peer[[request[["function"]]]], as.list(request$arguments))
  cat(jsonlite::toJSON(response, auto_unbox = TRUE, digits = NA), "\n")
  flush(stdout())
}

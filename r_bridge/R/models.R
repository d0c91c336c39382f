run_knn <- function(values, k, maxp) {
  # More than maxp identical genes are split for ever, and the embedded R does not guard its stack.
  previous <- options(expressions = 300)
  on.exit(options(previous))
  impute::impute.knn(values, k = k, maxp = maxp)$data
}

run_lls <- function(values, k) pcaMethods::completeObs(pcaMethods::llsImpute(values, k = k))

run_pca <- function(values, method, components, steps) {
  fit <- if (is.null(steps)) pcaMethods::pca(values, method = method, nPcs = components)
         else pcaMethods::pca(values, method = method, nPcs = components, maxSteps = steps)
  pcaMethods::completeObs(fit)
}

run_mclust <- function(values, clusters, seed) {
  mclustBIC <- mclust::mclustBIC  # Mclust looks for it in its caller.
  set.seed(seed)
  fit <- mclust::Mclust(values, G = clusters, verbose = FALSE)
  if (is.null(fit)) stop("Mclust could fit no model with ", clusters, " clusters.")
  fit$classification
}

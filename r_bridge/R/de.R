run_limma <- function(values, design) {
  fit <- limma::lmFit(values, design)
  # From 3.62, limma changes its estimator when gaps leave the genes unequal degrees of freedom.
  fit <- if ("legacy" %in% names(formals(limma::eBayes))) limma::eBayes(fit, legacy = TRUE) else limma::eBayes(fit)
  table <- limma::topTable(fit, coef = ncol(design), number = Inf, sort.by = "none")
  unname(as.list(table[c("logFC", "t", "P.Value", "adj.P.Val")]))
}

run_t_test <- function(first, second, paired, equal_var) {
  test_gene <- function(gene) {
    a <- first[gene, ]
    b <- second[gene, ]
    effect <- if (paired) mean(b - a, na.rm = TRUE) else mean(b, na.rm = TRUE) - mean(a, na.rm = TRUE)
    # t.test stops at a gene that is constant or has too few values.
    test <- tryCatch(stats::t.test(b, a, paired = paired, var.equal = equal_var),
                     error = function(condition) list(statistic = NA, p.value = NA))
    c(effect, test$statistic, test$p.value)
  }
  tests <- vapply(seq_len(nrow(first)), test_gene, double(3))
  list(tests[1, ], tests[2, ], tests[3, ], stats::p.adjust(tests[3, ], "BH"))
}

run_samr <- function(values, labels, kind, permutations, seed) {
  run <- function(s0) {
    samr::samr(list(x = values, y = labels, logged2 = TRUE), resp.type = kind, s0 = s0,
               nperms = permutations, random.seed = seed)
  }
  fit <- tryCatch(run(NULL), error = function(condition) {
    constant <- sum(rowSums(values != values[, 1]) == 0)
    stop(conditionMessage(condition),
         if (constant) paste0(". samr can fail on constant genes, and there are ", constant, ": leave them out."))
  })
  if (length(fit$s0) > 1) {
    warning("samr found several equally good s0, as happens with many constant genes, and would ",
            "give them to the genes in turn. It was run again with the first.")
    fit <- run(unname(fit$s0[1]))
  }
  table <- samr::samr.compute.delta.table(fit)
  list(as.double(fit$tt), table[, "cutlo"], table[, "cuthi"], table[, "median FDR"])
}

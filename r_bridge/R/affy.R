cel_header <- function(path) {
  header <- affyio::read.celfile.header(path)
  list(chip = header$cdfName, shape = header[["CEL dimensions"]])
}

cel_intensities <- function(path) {
  header <- cel_header(path)
  # At a damaged line, affyio prints a remark and returns what it has.
  remarks <- utils::capture.output(
    cells <- affyio::read_abatch(path, FALSE, FALSE, FALSE, header$chip, header$shape, FALSE)
  )
  if (length(remarks)) stop(paste(remarks, collapse = " "))
  cells
}

layout_from_cdf <- function(path) {
  made <- makecdfenv::make.cdf.env(basename(path), dirname(path), return.env.only = FALSE, verbose = FALSE)
  flatten_layout(made$env, "", c(made$syms$SIZEX, made$syms$SIZEY))
}

layout_from_rda <- function(path) {
  objects <- new.env()
  load(path, objects)
  layout_among(as.list(objects))
}

layout_from_package <- function(package) {
  objects <- new.env()
  names <- c(package, sub("cdf$", "dim", package))
  # A package may hold these as data sets or as exports.
  suppressWarnings(utils::data(list = names, package = package, envir = objects))
  exported <- intersect(names, getNamespaceExports(package))
  layout_among(c(as.list(objects), sapply(setdiff(exported, ls(objects)), getExportedValue, ns = package, simplify = FALSE)))
}

# A cdf package holds an environment of probe sets, and usually another with the chip's size.
layout_among <- function(objects) {
  objects <- Filter(function(object) is.environment(object) && length(object), objects)
  layouts <- Filter(function(object) is.matrix(object[[names(object)[1]]]), objects)
  if (length(layouts) != 1) stop("it holds ", length(layouts), " environments of probe sets, not 1")
  size <- Find(function(object) !is.null(object$NCOL), objects)
  flatten_layout(layouts[[1]], names(layouts), c(size$NCOL, size$NROW))
}

flatten_layout <- function(probe_sets, name, shape) {
  probe_sets <- as.list(probe_sets)
  # A set without mismatch probes may come as a single column.
  cells <- do.call(rbind, lapply(unname(probe_sets), function(set) if (ncol(set) < 2) cbind(set, NA) else set))
  list(name = name, shape = as.double(shape), probe_sets = names(probe_sets),
       sizes = vapply(probe_sets, nrow, 0L), pm = cells[, 1], mm = cells[, 2])
}

run_mas5 <- function(paths, sizes, pm, mm, target, tau) {
  ids <- as.character(seq_along(sizes))
  rows <- split(seq_along(pm), rep(seq_along(sizes), sizes))
  layout <- list2env(lapply(rows, function(row) cbind(pm = pm[row], mm = mm[row])))
  # affy would look in the global environment, and then download a layout.
  settings <- getOption("BioC")
  settings$affy$probesloc <- list(list(what = "environment", where = list2env(list(layout = layout))))
  previous <- options(BioC = settings)
  on.exit(options(previous))
  batch <- affy::ReadAffy(filenames = paths, cdfname = "layout", sampleNames = as.character(seq_along(paths)))
  calls_seconds <- system.time(calls <- affy::mas5calls(batch, tau = tau, verbose = FALSE), FALSE)
  signal_seconds <- system.time(signal <- affy::mas5(batch, sc = target), FALSE)
  list(signal = Biobase::exprs(signal)[ids, , drop = FALSE],
       pvalues = Biobase::assayData(calls)$se.exprs[ids, , drop = FALSE],
       calls = match(Biobase::exprs(calls)[ids, ], c("A", "M", "P")) - 1,
       seconds = c(calls_seconds[["elapsed"]], signal_seconds[["elapsed"]]))
}

detection_pvalues <- function(pm, mm, sizes) {
  one_set <- function(rows) {
    probes <- methods::new(methods::getClass("ProbeSet", where = asNamespace("affy")), id = "set",
                           pm = pm[rows, , drop = FALSE], mm = mm[rows, , drop = FALSE])
    affy::mas5calls(probes)$pval
  }
  do.call(rbind, lapply(unname(split(seq_len(nrow(pm)), rep(seq_along(sizes), sizes))), one_set))
}

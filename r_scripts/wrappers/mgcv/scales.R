# Columns that are huge, tiny or far from zero, such as times in seconds since 1970. mgcv judges
# rank without scaling them first, so it drops coefficients that the data do determine.

# No basis helps such a term: its covariance with the intercept needs more digits than there are.
mgcv_check_spreads <- function(formula, data, env) {
  for (part in c(formula)) {
    whole <- eval(call("~", quote(y), part[[length(part)]]), env)
    terms <- stats::terms(mgcv::interpret.gam(whole)$pf)
    for (code in as.list(attr(terms, "variables"))[-c(1L, 2L, attr(terms, "offset") + 1L)]) {
      values <- suppressWarnings(try(unclass(eval(code, data, env)), silent = TRUE))
      if (is.numeric(values) && mgcv_barely_varies(values)) {
        guard(
          quoted(deparse1(code)), " varies by less than a millionth of its size, which is too ",
          "little for mgcv's arithmetic. Subtract its smallest value first."
        )
      }
    }
  }
}

# Below the lower bound, the values are a constant with rounding error, which mgcv rightly drops.
mgcv_barely_varies <- function(values) {
  spread <- stats::sd(values, na.rm = TRUE) / abs(mean(values, na.rm = TRUE))
  isTRUE(spread > 1e-13 && spread < 1e-6)
}

# The fit itself, unless its parametric columns' scales have spoilt it.
mgcv_with_sound_scales <- function(fit) {
  is_mixed <- inherits(fit, "gamm")
  model <- if (is_mixed) fit$gam else fit
  recipe <- recipe_of(fit)
  if (is_original() || !mgcv_may_be_spoilt(model, recipe$call, is_mixed)) {
    return(fit)
  }
  sound <- mgcv_refit_orthogonal(model, recipe$call, recipe$inputs)
  # gamm keeps every coefficient, but loses their covariance.
  is_spoilt <- if (is_mixed) {
    !isTRUE(all(abs(diag(model$Vp) / diag(sound$Vp) - 1) < 1e-3))
  } else {
    sound$rank > model$rank
  }
  if (!is_spoilt) {
    return(fit)
  }
  note_departure("parametric columns rescaled")
  if (is_mixed) fit$gam <- sound else fit <- sound
  part <- if (is_mixed) quote(fit$gam) else quote(fit)
  recipe$show <- bquote({
    refit_orthogonal <- .(function_code(mgcv_refit_orthogonal))
    .(part) <- refit_orthogonal(.(part), quote(.(recipe$call)), environment())
    .(recipe$show)
  })
  with_recipe(fit, recipe)
}

mgcv_may_be_spoilt <- function(model, call, is_mixed) {
  if (!mgcv_has_free_basis(model, call) || !(is_mixed || mgcv_lacks_rank(model))) {
    return(FALSE)
  }
  parts <- qr(stats::model.matrix(model$pterms, model$model, model[["contrasts"]]))
  kept <- seq_len(max(parts$rank, 1L))
  sizes <- c(1, svd(qr.R(parts)[kept, kept], 0L, 0L)$d / sqrt(nrow(model$model)))
  parts$rank > 0L && max(sizes) > 1e4 * min(sizes)
}

# Penalties on parametric terms belong to their basis. General families and a discrete bam have
# fitters that scale for themselves.
mgcv_has_free_basis <- function(model, call) {
  is_scaled <- inherits(model$family, "general.family") || !is.null(model[["dinfo"]])
  !is_scaled && model$nsdf > 0L && !any(c("paraPen", "H") %in% names(call))
}

mgcv_lacks_rank <- function(model) {
  isTRUE(model[["rank"]] < length(model$coefficients))
}

# Fits `call` with orthogonal columns of size 1 in place of the parametric ones. That is the same
# model, and it comes back in the terms of `model`. Exported scripts hold this function.
mgcv_refit_orthogonal <- function(model, call, env) {
  x <- stats::model.matrix(model$pterms, model$model, model[["contrasts"]])
  parts <- qr(x)
  own <- seq_len(ncol(x))
  kept <- seq_len(parts$rank)
  root <- qr.R(parts)[kept, , drop = FALSE] * sign(parts$qr[1L]) / sqrt(nrow(x))
  # `to` takes coefficients to the new basis and `back` returns them. Aliased columns get zero.
  to <- back <- diag(length(model$coefficients))
  to[own, own] <- back[own, own] <- 0
  to[kept, parts$pivot] <- root
  back[parts$pivot[kept], kept] <- backsolve(root[, kept, drop = FALSE], diag(parts$rank))

  terms <- stats::terms(model$formula, specials = c("s", "te", "ti", "t2"))
  intercept <- attr(terms, "intercept")
  data <- eval(call$data, env)
  name <- utils::tail(make.unique(c(names(data), all.vars(call), "orthogonal")), 1L)
  rows <- match(seq_len(nrow(data)), setdiff(seq_len(nrow(data)), model$na.action))
  data[[name]] <- unname(x %*% back[own, own[own > intercept], drop = FALSE])[rows, , drop = FALSE]
  others <- sort(c(unlist(attr(terms, "specials")), attr(terms, "offset")))
  added <- c(as.double(intercept), as.name(name), as.list(attr(terms, "variables"))[others + 1L])
  call$formula[[3L]] <- Reduce(function(a, b) bquote(.(a) + .(b)), added)
  call$start <- NULL
  fit <- eval(call, stats::setNames(list(data), as.character(call$data)), env)
  if (inherits(fit, "gamm")) fit <- fit$gam

  change <- function(names, how) {
    for (name in names) if (length(fit[[name]])) fit[[name]] <<- how(unname(fit[[name]]))
  }
  labelled <- function(values) stats::setNames(drop(values), names(model$coefficients))
  change("coefficients", function(values) labelled(back %*% values))
  change(c("edf", "edf1", "edf2"), function(edf) labelled(replace(edf, parts$pivot, edf[own])))
  change(c("Vp", "Ve", "Vc"), function(covariance) back %*% covariance %*% t(back))
  change("rV", function(values) back %*% values)
  change("R", function(values) values %*% to)
  change("F", function(values) back %*% values %*% to)
  # A restricted likelihood depends on the basis, by a constant.
  if (fit$method %in% c("REML", "fREML", "P-REML")) {
    fit$gcv.ubre <- fit$gcv.ubre + sum(log(abs(diag(root))))
  }
  fit$cmX[own] <- colMeans(x)
  names(fit$cmX) <- names(model$cmX)
  as_written <- c(
    "call", "formula", "pred.formula", "terms", "pterms", "assign", "model", "data", "var.summary",
    "xlevels", "contrasts"
  )
  for (name in as_written) fit[[name]] <- model[[name]]
  # Workings in the other basis, from which bam.update would carry on.
  fit$G <- fit$qrx <- fit$db.drho <- NULL
  fit
}

# What a new basis for the parametric terms does not reach, such as a huge `by` variable.
mgcv_check_sizes <- function(fit) {
  model <- mgcv_smooth_part(fit)
  is_mixed <- inherits(fit, "gamm")
  if (is_original() || !(is_mixed || mgcv_lacks_rank(model))) {
    return()
  }
  n_rows <- nrow(model$model)
  model$model <- model$model[round(seq(1, n_rows, length.out = min(n_rows, 5000L))), , drop = FALSE]
  x <- mgcv_predict_rows(model, NULL, NULL, type = "lpmatrix")
  blocks <- lapply(model$smooth, function(smooth) smooth$first.para:smooth$last.para)
  names(blocks) <- mgcv_smooth_labels(model)
  is_penalised <- vapply(model$smooth, function(smooth) {
    length(smooth$S) > 0L && isTRUE(smooth$null.space.dim == 0)
  }, NA)
  penalised <- seq_len(ncol(x)) %in% unlist(blocks[is_penalised])
  if (!mgcv_has_free_basis(model, recipe_of(fit)$call)) {
    parametric <- setdiff(seq_len(ncol(x)), unlist(blocks))
    blocks <- c(blocks, stats::setNames(parametric, colnames(x)[parametric]))
  }
  sizes <- vapply(blocks, function(columns) max(abs(x[, columns])), 0)
  digits <- abs(log10(sizes[sizes > 0]))
  # gamm reports no rank. qr judges each column by its own size, so it finds the true one.
  is_spoilt <- if (is_mixed) {
    any(digits > 4.5)
  } else {
    any(digits > 3) && qr(x[, !penalised, drop = FALSE])$rank + sum(penalised) > model$rank
  }
  if (is_spoilt) {
    guard(
      "The values in ", quoted(names(which.max(digits))), " are too large or too small for mgcv, ",
      "which loses a part of the model. Change that column's unit, so that they are nearer to 1."
    )
  }
}

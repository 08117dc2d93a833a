# A glm for each site: of the first few, already split, or of all, from one frame.

data <- readRDS(inputs[1L])
few <- split(data, data$site)[seq_len(as.integer(inputs[2L]))]
fit <- function(site) coef(summary(glm(y ~ x + z, binomial, site)))

cases <- list(few = function() lapply(few, fit), all = function() lapply(split(data, data$site), fit))

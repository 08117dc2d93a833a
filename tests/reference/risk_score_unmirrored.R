# Three steps of the paper's loop, where the other population outweighs the reference.

source(inputs[1L])
data <- survival::flchain[seq(1, 7874, by = 20), ]
group <- ifelse(seq_len(nrow(data)) %% 4 == 1, 1, 2)
x <- sapply(data["lambda"], clip_and_scale)
emit(gamm_loop(data$death, x, NULL, group, most_steps = 3)$coefficients)

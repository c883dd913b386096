module oracles

go 1.26.0

# An outside sampler for tests: two uniform variables, which depend on each chain's seed alone.
function uniform() {
    state = (state * 48271) % 2147483647
    return state / 2147483647 - 0.5
}

{
    print "chain,draw,x[1],x[2]"
    split($0, halves, /"sweeps":/)
    chains = split(halves[2], parts, /"id":/)
    for (k = 2; k <= chains; k++) {
        split(parts[k], words, /[:,]/)
        state = words[3] + 1
        for (draw = 1; draw <= halves[2] + 0; draw++) printf "%d,%d,%.6f,%.6f\n", words[1], draw, uniform(), uniform()
    }
}

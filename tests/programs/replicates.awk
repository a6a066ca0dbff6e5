# Replicates of a and b, standard normals whose sum is seen with noise of variance 1.
# `-v fault=...` spoils them: shift, nan, crash, short, seed or names.
function normal() { return sqrt(-2 * log(1 - rand())) * cos(6.283185307179586 * rand()) }
{
    match($0, /"sweeps":[0-9]+/)
    sweeps = substr($0, RSTART + 9, RLENGTH - 9) + 0
    chains = split($0, entries, /\{"id":/)
    if (fault == "crash") { print "no such model" > "/dev/stderr"; exit 7 }
    print "chain,draw,a," (fault == "names" && entries[2] + 0 > 1 ? "c" : "b")
    for (k = 2; k <= chains; k++) {
        match(entries[k], /"seed":[0-9]+/)
        srand(fault == "seed" ? 1 : substr(entries[k], RSTART + 7, RLENGTH - 7) + 0)
        a = normal(); b = normal(); y = a + b + normal()
        all = entries[k] !~ /updates/
        for (draw = 0; draw <= sweeps - (fault == "short"); draw++) {
            printf "%d,%d,%.9g,%s\n", entries[k] + 0, draw, a, (fault == "nan" && draw == 2 ? "NaN" : sprintf("%.9g", b))
            if (all || entries[k] ~ /"a"/) a = (y - b) / 2 + sqrt(0.5) * normal()
            if (all || entries[k] ~ /"b"/) b = (y - a) / 2 + sqrt(0.5) * normal() + (fault == "shift") * 0.4
        }
    }
}

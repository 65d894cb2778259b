#compdef tensoryard
compadd -- ${(f)"$($words[1] --complete "${(@)words[2,CURRENT]}")"} || _files

module gemcut

go 1.19

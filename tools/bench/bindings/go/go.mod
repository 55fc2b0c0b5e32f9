module timer

go 1.19

require gemcut v0.0.0

replace gemcut => ../../../../runtime/bindings/go

version: 1
name: wrong
steps:
- currency: {id: euro, name: Euro, code: EUR, at: 1s}
- expect: {currency: euro, fields: {name: Evro}}

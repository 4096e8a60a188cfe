# Spanish. A list that is not here is the English one, so every list of words is.
prompts:
  "yes": sí
  "no": "no"
  nothing_found: No se ha encontrado nada.
  not_text: Tiene que ser texto.
  not_name: Eso no es un nombre. Escriba solo el nombre.
  not_integer: Eso no es un número entero.
  not_number: Eso no es un número.
  not_boolean: Responda sí o no.
  not_date: Eso no es una fecha como 2030-01-31.
  not_time: Eso no es una hora como 14:30.
  not_datetime: Eso no es una fecha con hora como 2030-01-31 14:30.
  not_email: Eso no es una dirección de correo.
  not_phone: Eso no es un número de teléfono.
  not_url: Eso no es una dirección web que empiece por https://.
  not_uuid: Eso no es un UUID.
  not_option: "No es ninguno de estos: {detail}."
  not_choice: Eso no es ninguna de las opciones.
  not_valid: Esa respuesta no vale aquí.
  no_answer: Hace falta una respuesta.
  no_such_date: Esa fecha no existe.
  ambiguous_date: No está claro cuál es el día y cuál el mes. Escriba 2030-01-31, o el nombre del mes.
  ambiguous_time: ¿De la mañana o de la tarde?
  ambiguous_year: ¿De qué año? Responde sí si es el próximo.
  other_unit: Indícalo en {detail}, por favor.
  several_values: Eso puede significar varias cosas. Indique solo una.
  time_skipped: Esa hora no existe ese día, porque se adelanta el reloj.
  time_repeated: Esa hora se repite ese día, porque se atrasa el reloj. Elija otra.
  below_min: El mínimo es {detail}.
  above_max: El máximo es {detail}.
  too_short: Debe tener al menos {detail} caracteres.
  too_long: Debe tener como mucho {detail} caracteres.
  which_one: ¿A cuál se refiere?
  ask_for: ¿{what}?
  read_as: Es decir, {value}.
  confirm_values: ¿Uso estos datos? {values}
  list_cut: Solo se muestran los primeros {shown}; hay más.
  nothing_to_choose: No hay nada que elegir.
  pick_person: ¿Para qué cliente es?
  add_person: Añadir un cliente nuevo
  new_person: ¿Cómo se llama el cliente nuevo?
  required: "Falta este dato: {what}."
  not_found: "No se ha encontrado: {what}."
  several_found: Hay más de un resultado ({what}).
  taken: Ese valor ({what}) ya está en uso.
  precondition: Ya no está disponible para esto ({what}).
  changed: Ha cambiado mientras tanto ({what}).
  over_cap: Es más de lo que queda, que es {left}.
  other_owner: Esos registros son de clientes distintos.
  no_person: Hace falta un cliente conocido.
  in_use: Todavía se usa ({what}, en {child}).
  bad_transition: No puede pasar de {from} a {to} ({what}).
  slot_taken: Esa hora ya no está libre.
  slot_closed: Esa hora está fuera del horario.
  slot_past: Esa hora ya ha pasado.
  slot_far: Falta demasiado para poder reservar.
  failed: Lo siento, no ha funcionado.
  cancelled: Cancelado.
  expired: Esa pregunta ha caducado.
  rejected: No se ha aprobado.
  really_cancel: ¿Seguro que quiere cancelar?
  cannot_go_back: No hay ninguna respuesta anterior que aún se pueda cambiar.
  cannot_change: Esa respuesta ya no se puede cambiar.
  cannot_skip: Esta pregunta no se puede saltar.
  change_which: ¿Qué respuesta quiere cambiar?
  help: Puede decir atrás, cambiar, reiniciar o cancelar.
  help_skip: Puede decir saltar, atrás, cambiar, reiniciar o cancelar.
  back_to: Volvemos a {flow}.
  menu: ¿Qué desea hacer?
  menu_unsure: ¿Se refiere a una de estas cosas?
  ask_email: ¿Cuál es su correo electrónico?
  ask_phone: ¿Cuál es su número de teléfono?
  code_message: Su código es {code}.
  ask_code: Escriba el código que se ha enviado a {to}.
  wrong_code: Ese código no es correcto.
  code_failed: El código ha caducado, o se ha escrito mal demasiadas veces.
  not_verified: "Este dato suyo no está verificado: {what}."
  no_file: Envíe un archivo.
  wrong_file: "El archivo debe ser de uno de estos tipos: {detail}."
  handoff: Una persona del equipo se encarga a partir de aquí.
  approval: Hace falta una aprobación.
words:
  language: es
  "yes": sí, s, vale, ok, claro, correcto, sí por favor
  "no": no, n, no gracias
  back: atrás, volver, anterior
  change: cambiar, cambia, corregir
  cancel: cancelar, cancela, parar, salir, déjalo
  restart: reiniciar, empezar de nuevo
  help: ayuda, ?
  skip: saltar, omitir
  months: enero|ene, febrero|feb, marzo|mar, abril|abr, mayo, junio|jun, julio|jul, agosto, septiembre|setiembre|sep|sept, octubre|oct, noviembre|nov, diciembre|dic
  weekdays: lunes, martes, miércoles, jueves, viernes, sábado, domingo
  ordinals: primero|primera|primer, segundo|segunda, tercero|tercera|tercer, cuarto|cuarta, quinto|quinta, sexto|sexta, séptimo|séptima, octavo|octava, noveno|novena, décimo|décima
  ordinal_endings: o, º, ª
  last: último, última
  all: todo, todos, todas, ambos, ambas
  and: y, e, también
  or: o, u
  negation: no, ni, nunca, sin, excepto, salvo, menos, ninguno, ninguna, pero
  filler: el, la, los, las, un, unos, unas, yo, me, mi, mis, nos, lo, le, es, son, soy, a, al, de, del, en, con, para, por, este, esta, ese, esa, eso, opción, número, favor, gracias, quiero, quisiera, querría, gustaría, prefiero, elijo, necesito, puedo, puede, hola, pues, sí, vale, ver
  common: qué, cuándo, dónde, cuál, quién, cómo, cuánto, hay, tiene, tienen, tengo, está, están, se, su, sus, y, o, que, muy, más, ya, una
  numbers: cero, uno|una|un, dos, tres, cuatro, cinco, seis, siete, ocho, nueve, diez, once, doce, trece, catorce, quince, dieciséis, diecisiete, dieciocho, diecinueve, veinte, veintiuno|veintiuna|veintiún, veintidós, veintitrés, veinticuatro, veinticinco, veintiséis, veintisiete, veintiocho, veintinueve
  tens: veinte, treinta, cuarenta, cincuenta, sesenta, setenta, ochenta, noventa
  tens_joiner: y
  hundreds: cien|ciento, doscientos|doscientas, trescientos|trescientas, cuatrocientos|cuatrocientas, quinientos|quinientas, seiscientos|seiscientas, setecientos|setecientas, ochocientos|ochocientas, novecientos|novecientas
  scales: cientos, mil, millón|millones
  bare_scales: mil
  dozen: docena, docenas
  a: un, una
  minus: menos
  point: coma, punto
  and_a_half: y medio, y media
  fractions: tercio, tercios, cuartos, quintos, mesa, cita, reserva, momento, momentito, par, segundo, parejas
  pronoun_one: uno, una
  pointing: cada
  currency: $, €, £, euro, euros, dólar, dólares, peso, pesos, eur, usd
  cents: céntimo, céntimos, centavo, centavos
  bounds: entre, más de, menos de, al menos, antes de, después de, antes del, después del
  and_me: yo y, y yo
  only_me: solo yo, yo solo, yo sola
  denial: no, nunca, excepto, salvo
  refusing: no puedo, no podemos, no me va, no me viene, imposible, ocupado, ocupada, fatal
  any: cualquier, cualquiera, todo, todos
  excepting: menos
  clause_ends: pero, y, o, mejor, porque, entonces
  light_verbs: ir, venir, ser
  the: el, la
  of: de, del
  day: ""
  day_article: el, día
  thirtieth: ""
  counted: piso, planta, vez, opción
  today: hoy, esta noche, esta tarde, esta mañana
  tomorrow: mañana
  yesterday: ayer
  day_after_tomorrow: pasado mañana
  day_before_yesterday: anteayer, antes de ayer
  this: este, esta
  next: próximo, próxima, que viene, siguiente
  previous: pasado, pasada
  spans: día|días, semana|semanas, mes|meses, año|años
  within: en, dentro de
  from: a partir de, después de
  now: ahora
  ago: hace
  later: ""
  at: las, la
  morning: de la mañana, por la mañana, esta mañana, de la madrugada
  afternoon: de la tarde, por la tarde, esta tarde, del mediodía
  night: de la noche, por la noche, esta noche
  greeting: buenos, buenas
  noon: mediodía
  midnight: medianoche
  oclock: en punto, h
  half: media
  quarter: cuarto
  hours: hora, horas
  roughly: ""
  minutes: minutos
  after: ""
  before: ""
  hour_plus: y
  hour_minus: menos
  oh: ""
  agreeing: perfecto, exacto, bien, bueno, genial, confirmo, adelante, cierto, verdad, de acuerdo, por supuesto, desde luego, eso es, sin problema, no hay problema
  disagreeing: falso, incorrecto, mal, para nada, de ninguna manera
  unsure: no sé, no lo sé, quizá, quizás, tal vez, a lo mejor, no estoy seguro, no estoy segura, depende, me da igual
  hedging: espera, un momento, déjalo, déjame pensar, todavía no, aún no, solo si, siempre que, a menos que
  urging: adelante, hazlo
  if: si
  correcting: mejor, perdón, espera, en realidad, cambia
  changing: cambiar, cambia, en realidad, mejor
  but: pero, aunque
  questioning: ¿, qué, cuándo, dónde, cuál, quién, cómo, cuánto
  name_cues: me llamo, se llama, nombre es, nombre de, soy, llámame
  weak_name_cues: para, con, a
  name_words: nombre, apellido
  name_particles: de, del, la, los, y
  also_names: ""
  place_cues: en, desde
  titles: dr, dra, doctor, doctora, sr, sra, don, doña
  titled: doctor, médico
  ordinary: nombre, apellido, llamo, llama, reserva, reservar, mesa, cita, pedido, cancelar, cambiar, enviar, pagar, cuenta, personas, hora, tarde, noche, teléfono, correo, hijo, hija, marido, mujer, esposo, esposa, madre, padre, hermano, hermana, amigo, amiga, pareja
